//! TLS to PostgreSQL, held against what psql does with the same settings; and PgBouncer.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::postgres::Postgres;
use crate::support::{Output, Server, assert_says, eventually};

/// Its certificate is for `localhost`, and signed by `ca.crt`. `other.crt` is another authority.
/// The user `tls` is let in only with TLS, `plain` only without, and `holder` only with a certificate.
fn postgres_with_tls() -> Postgres {
    let database = Postgres::new();
    let script = r#"
        set -e
        new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key -out $name.crt -subj /CN=$name "$@"; }
        signed() { new "$@" -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE; }
        new ca; new other; signed server -addext subjectAltName=DNS:localhost; signed holder
        cp server.crt server.key ca.crt data
        printf "ssl = on\nssl_ca_file = 'ca.crt'\n" >> data/postgresql.conf
        printf 'host all synapse all trust\nhostssl all tls all trust\nhostnossl all plain all trust\nhostssl all holder all cert\n' > data/pg_hba.conf
        mkdir -p home/.postgresql && cp other.crt home/.postgresql/root.crt"#;
    let made = database.as_its_user("sh").args(["-c", script]).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    assert!(database.stop("fast"));
    database.start();
    let users = ["tls", "plain", "holder"].map(|name| format!("CREATE USER {name} SUPERUSER;")).concat();
    assert!(psql(&database, &url(database.port, "synapse@localhost", ""), &[], &users).is_some());
    database
}

fn url(port: u16, user_at_host: &str, query: &str) -> String {
    format!("postgres://{user_at_host}:{port}/postgres?{query}")
}

/// What `statement` gives, or `None` if psql is refused.
fn psql(database: &Postgres, url: &str, settings: &[(&str, &str)], statement: &str) -> Option<String> {
    let mut command = Command::new(Postgres::program("psql"));
    command.args([url, "--no-psqlrc", "--no-password", "-Atc", statement]).current_dir(database.folder());
    let output = command.env_clear().env("HOME", database.folder()).envs(settings.iter().copied()).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().into())
}

/// A server that is up, or what it said as it ended.
struct Attempt {
    process: Child,
    refusal: Option<String>,
    _folder: Server,
}

impl Attempt {
    fn to_serve(database: &Postgres, url: &str, settings: &[(&str, &str)]) -> Self {
        let key = "ab".repeat(32);
        let home = database.folder().to_str().unwrap();
        let usual = [("SYNAPSE_DATABASE_URL", url), ("SYNAPSE_SECRET_KEY", key.as_str()), ("HOME", home)];
        let server = Server::in_folder(&std::env::temp_dir(), &[&usual[..], settings].concat());
        let mut process = server.serve_command().current_dir(database.folder()).spawn().unwrap();
        let mut said = String::new();
        let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines().map_while(Result::ok);
        let is_up = lines.any(|line| {
            said += &line;
            line.contains("claude mcp add")
        });
        Self { process, refusal: (!is_up).then_some(said), _folder: server }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Whether all of a new server's connections have TLS, as `t` or `f`. `None` if it is refused.
async fn synapse(database: &Postgres, to: &str, settings: &[(&str, &str)]) -> Option<String> {
    let ask = |what: &str| {
        let select = format!(
            "SELECT {what} FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE application_name LIKE 'synapse%'"
        );
        psql(database, &url(database.port, "synapse@localhost", ""), &[], &select).unwrap()
    };
    eventually(async || (ask("COUNT(*)") == "0").then_some(())).await;
    let attempt = Attempt::to_serve(database, to, settings);
    if attempt.refusal.is_some() {
        return None;
    }
    // The pool's, the heartbeat's and the listener's.
    eventually(async || (ask("COUNT(*) >= 3") == "t").then_some(())).await;
    Some(ask("DISTINCT ssl"))
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN and openssl"]
async fn tls_settings_mean_what_they_mean_to_psql() {
    type Environment = &'static [(&'static str, &'static str)];
    let database = postgres_with_tls();
    let mut cases: Vec<(&str, String, Environment)> = Vec::new();
    for mode in ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] {
        for root in ["ca.crt", "other.crt", "missing.crt"] {
            cases.push(("synapse@localhost", format!("sslmode={mode}&sslrootcert={root}"), &[]));
        }
    }
    for user in ["tls@localhost", "plain@localhost"] {
        for mode in ["allow", "prefer", "require"] {
            cases.push((user, format!("sslmode={mode}"), &[]));
        }
    }
    let others: [(&str, &str, Environment); 11] = [
        ("synapse@127.0.0.1", "sslmode=verify-full&sslrootcert=ca.crt", &[]),
        ("synapse@127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.crt", &[]),
        ("synapse@localhost", "sslmode=verify-ca", &[("SSL_CERT_FILE", "ca.crt")]),
        ("synapse@localhost", "sslmode=verify-full&sslrootcert=other.crt", &[("SSL_CERT_FILE", "ca.crt")]),
        ("synapse@localhost", "sslmode=require", &[("HOME", "home")]),
        ("synapse@localhost", "", &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "other.crt")]),
        ("synapse@localhost", "sslrootcert=ca.crt", &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "other.crt")]),
        ("synapse@localhost", "", &[("PGSSLMODE", "requier")]),
        ("plain@localhost", "ssl=true", &[]),
        ("holder@localhost", "sslmode=require", &[]),
        ("holder@localhost", "sslmode=require&sslcert=holder.crt&sslkey=holder.key", &[]),
    ];
    cases.extend(others.map(|(user, query, settings)| (user, query.to_owned(), settings)));

    let mut differences = Vec::new();
    for (user, query, settings) in cases {
        let url = url(database.port, user, &query);
        let expected = psql(&database, &url, settings, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
        let got = synapse(&database, &url, settings).await;
        if got != expected {
            differences.push(format!("{user} {query} {settings:?}: psql {expected:?}, Synapse {got:?}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

/// Not held against psql, which knows `system` only from version 16.
#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN and openssl"]
async fn the_systems_certificates_are_trusted_only_with_the_servers_name() {
    let database = postgres_with_tls();
    for (user, query, system, connects) in [
        ("synapse@localhost", "sslrootcert=system", "ca.crt", true),
        ("synapse@localhost", "sslmode=verify-full", "ca.crt", true),
        ("synapse@localhost", "sslrootcert=system", "other.crt", false),
        ("synapse@127.0.0.1", "sslrootcert=system", "ca.crt", false),
        ("synapse@localhost", "sslrootcert=system&sslmode=require", "ca.crt", false),
    ] {
        let got = synapse(&database, &url(database.port, user, query), &[("SSL_CERT_FILE", system)]).await;
        assert_eq!(got.as_deref(), connects.then_some("t"), "{user} {query} {system}");
    }
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN and openssl"]
async fn backup_and_restore_check_the_certificate_too() {
    let database = postgres_with_tls();
    let trusting = |root: &str| url(database.port, "tls@localhost", &format!("sslmode=require&sslrootcert={root}"));
    assert_eq!(Attempt::to_serve(&database, &trusting("ca.crt"), &[]).refusal, None);
    let folder = Server::in_folder(&std::env::temp_dir(), &[]);
    let file = folder.file("backup");
    for arguments in [&["backup", &file][..], &["restore", &file, "--replace"]] {
        let run = |root: &str| {
            let mut command = folder.command(arguments);
            command.env("SYNAPSE_DATABASE_URL", trusting(root)).env("SYNAPSE_SECRET_KEY", "ab".repeat(32));
            Output::of(command.current_dir(database.folder()), "")
        };
        assert_says(run("other.crt").stderr, "Set sslrootcert");
        let done = run("ca.crt");
        assert_eq!(done.code, 0, "{done:?}");
    }
}

/// With PgBouncer's own defaults, but for `pool_mode`.
struct PgBouncer {
    url: String,
    process_id: String,
}

impl PgBouncer {
    async fn before(database: &Postgres, pool_mode: &str) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = md5\nauth_file = users\npidfile = {port}.pid\nlogfile = {port}.log\n\
             pool_mode = {pool_mode}\n",
            database.port
        );
        std::fs::write(database.folder().join("pgbouncer.ini"), settings).unwrap();
        std::fs::write(database.folder().join("users"), "\"synapse\" \"secret\"\n").unwrap();
        let mut command = database.as_its_user("/usr/sbin/pgbouncer");
        assert!(command.args(["--daemon", "pgbouncer.ini"]).stderr(Stdio::null()).status().unwrap().success());
        let url = url(port, "synapse:secret@127.0.0.1", "");
        eventually(async || psql(database, &url, &[], "SELECT 1")).await;
        Self { url, process_id: std::fs::read_to_string(database.folder().join(format!("{port}.pid"))).unwrap() }
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        _ = Command::new("sh").args(["-c", "kill -KILL $0", self.process_id.trim()]).status();
    }
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN and PgBouncer"]
async fn two_nodes_a_backup_and_a_restore_work_through_pgbouncer() {
    let database = Postgres::new();
    let pooler = PgBouncer::before(&database, "session").await;
    // Both must fit into PgBouncer's 20 connections.
    let settings = [("SYNAPSE_DATABASE_URL", pooler.url.as_str()), ("SYNAPSE_DATABASE_CONNECTIONS", "5")];
    let mut first = Server::in_folder(&std::env::temp_dir(), &settings);
    first.start_again();
    let mut second = first.another_node();
    let said = json!({"user_id": "ana", "user_message": "I keep bees", "wait_for_processing": true});
    assert_eq!(first.mcp().await.call("log_exchange", said).await["status"], "completed");
    assert_says(&second.mcp().await.call("list_recent_memories", json!({"user_id": "ana"})).await["result"], "bees");
    let file = first.file("backup");
    first.cli(&["backup", &file]);

    let restore = |server: &Server| {
        Output::of(server.command(&["restore", &file, "--replace"]).env("SYNAPSE_DATABASE_URL", &pooler.url), "")
    };
    first.kill();
    assert_says(restore(&first).stderr, "Stop every node");
    second.kill();
    let restored = restore(&first);
    assert_eq!(restored.code, 0, "{restored:?}");
    let mcp = first.kill_and_restart().await;
    assert_says(&mcp.call("list_recent_memories", json!({"user_id": "ana"})).await["result"], "bees");
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES_BIN and PgBouncer"]
async fn a_pooler_that_shares_sessions_is_refused() {
    let database = Postgres::new();
    for pool_mode in ["transaction", "statement"] {
        let pooler = PgBouncer::before(&database, pool_mode).await;
        assert_says(Attempt::to_serve(&database, &pooler.url, &[]).refusal.clone().unwrap(), "pool_mode = session");
    }
}
