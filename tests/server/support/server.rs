//! A server of the test's own, with a folder and a database of its own and an empty environment.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use synapse_store::{Location, Store, Tx, install_sql};
use tempfile::TempDir;

use super::Mcp;

pub struct Server {
    pub url: String,
    /// The operator's.
    pub key: String,
    /// What it printed as it started.
    pub summary: String,
    /// All that it has printed, by lines.
    log: Arc<Mutex<Vec<String>>>,
    folder: TempDir,
    settings: Vec<(String, String)>,
    arguments: Vec<&'static str>,
    process: Option<Child>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[], &[]).await
    }

    pub async fn start_with(arguments: &[&'static str], settings: &[(&str, &str)]) -> Self {
        let mut server = Self::not_started(arguments, settings).await;
        server.start_again();
        server
    }

    /// On a database that `script` has filled.
    pub async fn start_on(script: &str, settings: &[(&str, &str)]) -> Self {
        let mut server = Self::not_started(&[], settings).await;
        std::fs::create_dir_all(server.data_dir()).unwrap();
        match server.location() {
            Location::Sqlite(path) => rusqlite::Connection::open(path).unwrap().execute_batch(script).unwrap(),
            Location::Postgres(_) => server.behind_its_back(script).await,
        }
        server.start_again();
        server
    }

    pub fn location(&self) -> Location {
        let url = self.settings.iter().rfind(|(name, _)| name == "SYNAPSE_DATABASE_URL").map(|(_, url)| url.clone());
        url.map_or_else(|| Location::Sqlite(self.data_dir().join("synapse.db")), Location::Postgres)
    }

    pub async fn not_started(arguments: &[&'static str], settings: &[(&str, &str)]) -> Self {
        let mut server = Self::in_folder(&std::env::temp_dir(), settings);
        server.settings.extend(new_postgres_schema().await.map(|url| ("SYNAPSE_DATABASE_URL".into(), url)));
        server.arguments = arguments.into();
        server
    }

    /// Not started, and on SQLite unless `settings` name a database.
    pub fn in_folder(parent: &Path, settings: &[(&str, &str)]) -> Self {
        let settings = [("SYNAPSE_EMBEDDING_MODEL", "off")]
            .iter()
            .chain(settings)
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let (url, key, summary, log, arguments, process) = Default::default();
        let folder = tempfile::Builder::new().prefix("synapse's test ").tempdir_in(parent).unwrap();
        Self { url, key, summary, log, folder, settings: settings.collect(), arguments, process }
    }

    /// Not started. It has the same settings, and so on PostgreSQL the same database.
    pub fn twin(&self) -> Self {
        let mut twin = Self::in_folder(&std::env::temp_dir(), &[]);
        (twin.settings, twin.arguments) = (self.settings.clone(), self.arguments.clone());
        twin
    }

    pub fn another_node(&self) -> Self {
        let mut node = self.twin();
        node.set("SYNAPSE_SECRET_KEY", &self.secret_key());
        node.start_again();
        node
    }

    pub fn secret_key(&self) -> String {
        std::fs::read_to_string(self.data_dir().join("secret.key")).unwrap()
    }

    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    /// Runs statements on its PostgreSQL, of which no node is told.
    pub async fn behind_its_back(&self, script: &str) {
        let Location::Postgres(url) = self.location() else { panic!("this needs SYNAPSE_TEST_POSTGRES") };
        sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap();
    }

    pub fn add_argument(&mut self, argument: &'static str) {
        self.arguments.push(argument);
    }

    /// For the next start.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A path for a scratch file.
    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command =
            Command::new(std::env::var("SYNAPSE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_synapse").into()));
        command.args(arguments).env_clear().env("SYNAPSE_DATA_DIR", self.data_dir());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn serve_command(&self) -> Command {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(&self.arguments).envs(self.settings.clone());
        command
    }

    pub fn start_again(&mut self) {
        let mut process = self.serve_command().spawn().unwrap();
        let log = self.log.clone();
        let lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut lines = lines.inspect(move |line| log.lock().unwrap().push(line.clone()));
        self.process = Some(process);
        self.summary.clear();
        while !self.summary.contains("claude mcp add") && !self.summary.contains(r#""message":"serving""#) {
            self.summary += &(lines.next().unwrap_or_else(|| panic!("the server ended: {}", self.summary)) + "\n");
        }
        std::thread::spawn(move || lines.for_each(|line| eprintln!("server: {line}")));
        let contact: Value = serde_json::from_slice(&std::fs::read(self.data_dir().join("cli.json")).unwrap()).unwrap();
        (self.url, self.key) = (contact["url"].as_str().unwrap().into(), contact["key"].as_str().unwrap().into());
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    pub async fn kill_and_restart(&mut self) -> Mcp {
        self.kill();
        self.start_again();
        self.mcp().await
    }

    /// Kills the server, and starts it again as though its schedules' times had come `days` sooner.
    pub async fn restart_after_days(&mut self, days: i64) -> Mcp {
        self.stop_and_write(move |tx| async move {
            let sooner = days * 86_400_000;
            tx.execute(install_sql!("UPDATE schedules SET next_run_at = next_run_at - $1", sooner)).await?;
            tx.execute(install_sql!("UPDATE jobs SET due_at = due_at - $1 WHERE class = 'schedule'", sooner)).await
        });
        self.kill_and_restart().await
    }

    /// Kills the server, and works on its database.
    pub fn stop_and_write<T: Send + 'static, F>(&mut self, work: impl FnOnce(Tx) -> F + Send + 'static) -> T
    where
        F: Future<Output = synapse_base::Result<T>> + Send + 'static,
    {
        self.kill();
        let location = self.location();
        let write = async move { Store::open(&location).await.unwrap().write(work).await.unwrap() };
        // A runtime of its own, whose end lets go of the database's lock.
        std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(write)).join().unwrap()
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// All that it has read from files and sockets.
    #[cfg(target_os = "linux")]
    pub fn bytes_read(&self) -> u64 {
        let counts = std::fs::read_to_string(format!("/proc/{}/io", self.process_id())).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
    }

    pub fn signal(&self, name: &str) {
        let pid = self.process_id().to_string();
        assert!(Command::new("sh").args(["-c", "kill -$0 $1", name, &pid]).status().unwrap().success());
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.process.take().unwrap().wait().unwrap()
    }

    pub async fn mcp(&self) -> Mcp {
        Mcp::connect(&self.url, &self.key).await
    }

    /// A client with a new key of this role, named after the role.
    pub async fn mcp_as(&self, role: &str) -> Mcp {
        Mcp::connect(&self.url, self.cli(&["keys", "create", "--name", role, "--role", role]).trim()).await
    }

    /// A client with a builder's key in a new workspace.
    pub async fn mcp_in_new_workspace(&self, name: &str, options: &[&str]) -> Mcp {
        self.cli(&[&["workspaces", "create", name], options].concat());
        Mcp::connect(&self.url, self.cli(&["keys", "create", "--name", "test", "--workspace", name]).trim()).await
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> String {
        let output = Output::of(&mut self.command(arguments), "");
        assert_eq!(output.code, 0, "{output:?}");
        output.stdout
    }

    /// Whether any of its files holds `text`. On PostgreSQL it has none that could.
    pub fn has_on_disk(&self, text: &str) -> bool {
        let files =
            std::fs::read_dir(self.data_dir()).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        files.into_iter().any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
    }

    pub fn cli_json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.cli(arguments)).unwrap()
    }

    pub fn http(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        client.build().unwrap().request(method, format!("{}{path}", self.url))
    }

    /// The status and the body of an operation over HTTP.
    pub async fn operation(&self, key: &str, name: &str, arguments: Value) -> (u16, Value) {
        let request = self.http(reqwest::Method::POST, &format!("/api/v1/operations/{name}")).bearer_auth(key.trim());
        let response = request.json(&arguments).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// A request to the MCP endpoint with the operator's key, for tests of the wire itself.
    pub fn post(&self, message: &Value) -> reqwest::RequestBuilder {
        self.http(reqwest::Method::POST, "/api/v1/mcp").bearer_auth(&self.key).json(message)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Output {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut process = command.spawn().unwrap();
        _ = process.stdin.take().unwrap().write_all(input.as_bytes());
        let output = process.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

async fn new_postgres_schema() -> Option<String> {
    let mut url: url::Url = std::env::var("SYNAPSE_TEST_POSTGRES").ok()?.parse().unwrap();
    let schema = synapse_base::ids::new_id("test");
    let mut connection = PgConnection::connect(url.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).execute(&mut connection).await.unwrap();
    url.query_pairs_mut().append_pair("options", &format!("-csearch_path={schema}"));
    Some(url.into())
}
