//! A PostgreSQL of the test's own, which it may crash.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub struct Postgres {
    pub port: u16,
    folder: TempDir,
    /// PostgreSQL refuses to run as root.
    is_root: bool,
}

impl Postgres {
    pub fn new() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = tempfile::tempdir().unwrap();
        let database = Self { port, is_root: folder.path().metadata().unwrap().uid() == 0, folder };
        if database.is_root {
            assert!(Command::new("chown").arg("postgres").arg(database.folder.path()).status().unwrap().success());
        }
        assert!(database.run(
            "initdb",
            &["--username", "synapse", "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync"]
        ));
        database.start();
        database
    }

    pub fn start(&self) {
        let options = format!(
            "-c listen_addresses=127.0.0.1 -c port={} -c unix_socket_directories= -c max_connections=300",
            self.port
        );
        assert!(self.run("pg_ctl", &["start", "--wait", "--log", "log", "--options", &options]));
    }

    /// The mode `immediate` is a crash: the next start replays the log.
    pub fn stop(&self, mode: &str) -> bool {
        self.run("pg_ctl", &["stop", "--wait", "--mode", mode])
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn program(name: &str) -> PathBuf {
        Path::new(&std::env::var("SYNAPSE_TEST_POSTGRES_BIN").unwrap()).join(name)
    }

    /// Runs in its folder.
    pub fn as_its_user(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(if self.is_root { "runuser" } else { "env" });
        command.args(["-u", "postgres", "--"].iter().filter(|_| self.is_root)).arg(program).current_dir(self.folder());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = self.as_its_user(Self::program(program));
        command.args(arguments).args(["--pgdata", "data"]).stdout(Stdio::null()).status().unwrap().success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop("immediate");
    }
}
