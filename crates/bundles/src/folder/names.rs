//! File names that every system takes, whatever a thing is called.

use synapse_base::secret::sha256_hex;
use synapse_base::words::prefix;

const STEM_CHARS: usize = 60;
const SUFFIX_CHARS: usize = 8;

/// Yields the names that the file of the thing called `name` may have, best first. There is no end to them.
pub(super) fn file_names(name: &str) -> impl Iterator<Item = String> {
    let ascii = deunicode::deunicode(name).to_lowercase();
    let words = ascii.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let stem = prefix(&Vec::from_iter(words).join("-"), STEM_CHARS).trim_end_matches('-').to_owned();
    let plain = (!stem.is_empty() && !is_a_device_on_windows(&stem)).then(|| format!("{stem}.yaml"));
    let with_a_suffix = (0_u32..).map(move |attempt| {
        let digest = sha256_hex(&format!("{attempt} {name}"));
        format!("{stem}-{}.yaml", &digest[..SUFFIX_CHARS]).trim_start_matches('-').to_owned()
    });
    plain.into_iter().chain(with_a_suffix)
}

fn is_a_device_on_windows(stem: &str) -> bool {
    matches!(
        stem.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_a_plain_file_name() {
        let first = |name: &str| file_names(name).next().unwrap();
        assert_eq!(first("Refunds: Überweisung (EU)"), "refunds-uberweisung-eu.yaml");
        assert_eq!(first("../../.git/config"), "git-config.yaml");
        assert_eq!(first("send_mail"), "send_mail.yaml");
        assert_eq!(first(&"x".repeat(200)).len(), STEM_CHARS + ".yaml".len());
        assert!(first("NUL").starts_with("nul-") && first("COM1").starts_with("com1-"));
        assert_eq!(first("..").len(), SUFFIX_CHARS + ".yaml".len());
    }
}
