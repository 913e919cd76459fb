//! Which addresses a tool may reach: the public internet, and the private hosts that the operator lists.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use synapse_base::words::quote;
use url::{Host, Url};

/// These come from IANA's registries of special-purpose addresses, with multicast. Of IPv6, only 2000::/3 is public.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let blocks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
        192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    blocks.split(' ').map(|block| block.parse().expect("the blocks are tested")).collect()
});

/// An IPv4 address inside an IPv6 one, mapped or through NAT64, is judged as itself.
fn unwrapped(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(six) if six.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(six.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

fn is_public(address: IpAddr) -> bool {
    !NOT_PUBLIC.iter().any(|block| block.contains(&unwrapped(address)))
}

/// Whether `url` is HTTP or HTTPS, and holds no user or password.
pub(crate) fn is_a_plain_web_address(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
}

fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// The private hosts that the operator allows.
#[derive(Debug, Clone, Default)]
pub struct PrivateHosts {
    names: Vec<String>,
    blocks: Vec<IpNet>,
}

impl FromStr for PrivateHosts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut hosts = Self::default();
        for entry in text.split([',', ' ']).filter(|entry| !entry.is_empty()) {
            if let Ok(block) = entry.parse::<IpNet>() {
                hosts.blocks.push(block);
            } else if let Ok(address) = entry.parse::<IpAddr>() {
                hosts.blocks.push(address.into());
            } else if let Ok(Host::Domain(name)) = Host::parse(entry)
                && !name.contains('*')
            {
                hosts.names.push(name);
            } else {
                return Err(format!("{} is no host name, address or CIDR block. Give no scheme or port", quote(entry)));
            }
        }
        Ok(hosts)
    }
}

impl PrivateHosts {
    /// Whether `host`, which stands for `address`, may be dialled.
    pub(crate) fn check(&self, host: &str, address: IpAddr) -> Result<(), String> {
        if is_public(address) || self.lists(address) || self.names.iter().any(|name| name == host) {
            return Ok(());
        }
        // A host's name may have characters that a shell would act on.
        let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte));
        let argument = if is_plain && !host.starts_with('-') { host } else { "HOST" };
        Err(format!(
            "{} is a loopback or private address. To allow it, restart the server with it in \
             SYNAPSE_ALLOW_PRIVATE_HOSTS. For a server in the background: `synapse stop`, then `synapse start \
             --allow-private-hosts {argument}`.",
            quote(host)
        ))
    }

    pub(crate) async fn allowed_addresses(
        &self,
        host: &str,
        port: u16,
    ) -> Result<Vec<SocketAddr>, Box<dyn Error + Send + Sync>> {
        let mut allowed = Vec::new();
        let mut refusal = None;
        for address in tokio::net::lookup_host((host, port)).await? {
            match self.check(host, address.ip()) {
                Ok(()) => allowed.push(address),
                Err(why) => refusal = Some(why),
            }
        }
        match refusal {
            Some(why) if allowed.is_empty() => Err(why.into()),
            _ => Ok(allowed),
        }
    }

    /// An address written in a URL never comes to the resolver, where names are checked.
    pub(crate) fn check_literal(&self, url: &Url) -> Result<(), String> {
        match literal(url) {
            Some(address) => self.check(&address.to_string(), address),
            None => Ok(()),
        }
    }

    /// A secret travels only over HTTPS, or to a host that the operator lists.
    pub(crate) fn may_carry_secrets(&self, url: &Url) -> bool {
        url.scheme() == "https" || self.lists_host_of(url)
    }

    /// Whether the host of `url` is listed as it is written.
    fn lists_host_of(&self, url: &Url) -> bool {
        literal(url).is_some_and(|address| self.lists(address))
            || self.names.iter().any(|name| Some(name.as_str()) == url.domain())
    }

    fn lists(&self, address: IpAddr) -> bool {
        self.blocks.iter().any(|block| block.contains(&unwrapped(address)))
    }
}

/// The addresses that were checked are the ones dialled, so a name cannot change in between.
impl Resolve for PrivateHosts {
    fn resolve(&self, name: Name) -> Resolving {
        let hosts = self.clone();
        Box::pin(async move { Ok(Box::new(hosts.allowed_addresses(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(hosts: &str, host: &str) -> bool {
        hosts.parse::<PrivateHosts>().unwrap().check_literal(&format!("http://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn a_private_address_is_refused_however_it_is_spelt() {
        let private = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 \
            224.0.0.1 255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] \
            [fe80::1] [fd00::1] [ff02::1]";
        for host in private.split(' ') {
            assert!(!allows("", host), "{host}");
        }
        for host in ["1.2.3.4", "172.32.0.1", "100.128.0.1", "[2a00::1]", "[::ffff:1.2.3.4]", "[64:ff9b::102:304]"] {
            assert!(allows("", host), "{host}");
        }
    }

    #[test]
    fn only_a_plain_name_goes_into_the_command() {
        let refusal = |host| PrivateHosts::default().check(host, [10, 0, 0, 1].into()).unwrap_err();
        assert!(refusal("crm.internal").ends_with("--allow-private-hosts crm.internal`."));
        assert!(refusal("$(id).internal").ends_with("--allow-private-hosts HOST`."));
    }

    #[test]
    fn only_what_is_listed_is_let_through() {
        let listed = "10.1.0.0/16, ::1,CRM.internal";
        assert!(allows(listed, "10.1.2.3") && allows(listed, "[::1]") && !allows(listed, "10.2.0.1"));
        let hosts: PrivateHosts = listed.parse().unwrap();
        let address = [192, 168, 0, 9].into();
        assert!(hosts.check("crm.internal", address).is_ok() && hosts.check("x.crm.internal", address).is_err());
        for entry in ["localhost:8080", "http://crm", "*.internal", "10.0.0.0/40"] {
            assert!(entry.parse::<PrivateHosts>().is_err(), "{entry}");
        }
    }
}
