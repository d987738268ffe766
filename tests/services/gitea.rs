//! A real Gitea, with HTTP and SSH, in a folder and on ports of its own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Remark, curl};

/// Every user's.
pub const PASSWORD: &str = "only-for-tests";
const ADMIN: &str = "site-admin";
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it stops it.
pub struct Gitea {
    /// As `http://HOST:PORT`.
    pub url: String,
    pub ssh_port: u16,
    /// Of a user who may do everything.
    pub admin_token: String,
    server: Child,
    folder: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With more sections for its `app.ini`.
    pub fn start_with(more_settings: &str) -> Self {
        Self::start_on("127.0.0.1", more_settings)
    }

    /// Its SSH stays on loopback.
    pub fn start_on(host: &str, more_settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, ssh_port] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        fs::write(folder.path().join("app.ini"), settings(folder.path(), host, port, ssh_port) + more_settings)
            .unwrap();
        // Gitea would spend seconds on making an RSA key.
        fs::write(folder.path().join("host-key"), rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
        install(folder.path());

        run(program(folder.path()).arg("migrate"));
        let mut create = program(folder.path());
        create.args(["admin", "user", "create", "--admin", "--must-change-password=false", "--username", ADMIN]);
        run(create.args(["--password", PASSWORD, "--email", "site-admin@example.test"]));

        drop(listeners);
        let log = File::create(folder.path().join("log")).unwrap();
        let server = program(folder.path()).arg("web").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let url = format!("http://{host}:{port}");
        let mut gitea = Self { url, ssh_port, admin_token: String::new(), server, folder };
        gitea.until_ready();
        gitea.admin_token = gitea.token(ADMIN, &["all"]);
        gitea
    }

    /// Makes an ordinary user, and returns a token of theirs with every scope.
    pub fn user(&self, name: &str) -> String {
        let email = format!("{name}@example.test");
        let user = json!({ "username": name, "email": email, "password": PASSWORD, "must_change_password": false });
        self.api(&self.admin_token, "POST", "admin/users", user);
        self.token(name, &["all"])
    }

    /// Another token of a user, with scopes such as `write:issue`.
    pub fn token(&self, user: &str, scopes: &[&str]) -> String {
        let login = ["--user".into(), format!("{user}:{PASSWORD}")];
        let wanted = json!({ "name": scopes.join(" "), "scopes": scopes });
        let (status, token) = self.send(&login, "POST", &format!("users/{user}/tokens"), &wanted);
        assert_eq!(status, 201, "{token}");
        token["sha1"].as_str().unwrap().to_owned()
    }

    /// Makes a private repository whose `main` has a README, and returns its path: `owner/name`.
    pub fn repository(&self, owner: &str, name: &str) -> String {
        let repository = json!({ "name": name, "private": true, "auto_init": true, "default_branch": "main" });
        self.api(&self.admin_token, "POST", &format!("admin/users/{owner}/repos"), repository);
        format!("{owner}/{name}")
    }

    /// `permission` is `read`, `write` or `admin`.
    pub fn collaborator(&self, repository: &str, user: &str, permission: &str) {
        let path = format!("repos/{repository}/collaborators/{user}");
        self.api(&self.admin_token, "PUT", &path, json!({ "permission": permission }));
    }

    /// For every event that Baton reads.
    pub fn webhook(&self, repository: &str, url: &str, secret: &str) {
        let events = ["push", "issues", "issue_comment", "pull_request", "status"];
        let config = json!({ "url": url, "content_type": "json", "secret": secret });
        let hook = json!({ "type": "gitea", "active": true, "events": events, "config": config });
        self.api(&self.admin_token, "POST", &format!("repos/{repository}/hooks"), hook);
    }

    /// Adds a file and returns the commit. A branch that does not exist yet starts from `main`.
    pub fn commit(&self, repository: &str, branch: &str, file: &str, content: &str) -> String {
        let mut change = json!({ "branch": branch, "content": BASE64_STANDARD.encode(content) });
        if self.head_of(repository, branch).is_none() {
            change["branch"] = "main".into();
            change["new_branch"] = branch.into();
        }
        let made = self.api(&self.admin_token, "POST", &format!("repos/{repository}/contents/{file}"), change);
        made["commit"]["sha"].as_str().unwrap().to_owned()
    }

    pub fn head_of(&self, repository: &str, branch: &str) -> Option<String> {
        let path = format!("repos/{repository}/branches/{branch}");
        let (_, found) = self.try_api(&self.admin_token, "GET", &path, Value::Null);
        found["commit"]["id"].as_str().map(str::to_owned)
    }

    /// By the token's user. Returns its number. Labels that do not exist yet are made.
    pub fn add_issue(&self, token: &str, repository: &str, title: &str, body: &str, labels: &[&str]) -> u64 {
        let issue = json!({ "title": title, "body": body });
        let number = self.api(token, "POST", &format!("repos/{repository}/issues"), issue)["number"].as_u64().unwrap();
        for label in labels {
            self.add_label(repository, number, label);
        }
        number
    }

    pub fn add_label(&self, repository: &str, number: u64, label: &str) {
        let path = format!("repos/{repository}/labels");
        let known = self.api(&self.admin_token, "GET", &path, Value::Null);
        if known.as_array().unwrap().iter().all(|known| known["name"] != label) {
            self.api(&self.admin_token, "POST", &path, json!({ "name": label, "color": "#336699" }));
        }
        let path = format!("repos/{repository}/issues/{number}/labels");
        self.api(&self.admin_token, "POST", &path, json!({ "labels": [label] }));
    }

    /// On an issue or a pull request.
    pub fn comment(&self, token: &str, repository: &str, number: u64, text: &str) {
        self.api(token, "POST", &format!("repos/{repository}/issues/{number}/comments"), json!({ "body": text }));
    }

    /// `event` is `APPROVED`, `REQUEST_CHANGES` or `COMMENT`.
    pub fn review(&self, token: &str, repository: &str, pull: u64, event: &str, text: &str, remarks: &[Remark]) {
        let remark = |(file, line, text): &Remark| json!({ "path": file, "new_position": line, "body": text });
        let review = json!({ "event": event, "body": text, "comments": Value::from_iter(remarks.iter().map(remark)) });
        self.api(token, "POST", &format!("repos/{repository}/pulls/{pull}/reviews"), review);
    }

    /// `state` is `pending`, `success`, `failure`, `error` or `warning`.
    pub fn status(&self, repository: &str, commit: &str, name: &str, state: &str, description: &str) {
        let status = json!({ "context": name, "state": state, "description": description });
        self.api(&self.admin_token, "POST", &format!("repos/{repository}/statuses/{commit}"), status);
    }

    /// An issue or a pull request.
    pub fn close(&self, repository: &str, number: u64) {
        let path = format!("repos/{repository}/issues/{number}");
        self.api(&self.admin_token, "PATCH", &path, json!({ "state": "closed" }));
    }

    pub fn http_url(&self, repository: &str) -> String {
        format!("{}/{repository}.git", self.url)
    }

    pub fn ssh_url(&self, repository: &str) -> String {
        format!("ssh://git@127.0.0.1:{}/{repository}.git", self.ssh_port)
    }

    /// The call must succeed. `path` follows `/api/v1/`, and `null` stands for no body, both ways.
    #[track_caller]
    pub fn api(&self, token: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.try_api(token, method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        reply
    }

    /// With the reply's status, which is 0 if there was no reply.
    pub fn try_api(&self, token: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.send(&["--header".into(), format!("Authorization: token {token}")], method, path, &body)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn send(&self, login: &[String], method: &str, path: &str, body: &Value) -> (u16, Value) {
        let body = (!body.is_null()).then(|| body.to_string().into_bytes());
        let (status, reply) = curl::send(method, &format!("{}/api/v1/{path}", self.url), login, body.as_deref());
        if reply.is_empty() {
            return (status, Value::Null);
        }
        (status, serde_json::from_str(&reply).unwrap_or(Value::String(reply)))
    }

    fn until_ready(&mut self) {
        let began = Instant::now();
        while self.send(&[], "GET", "version", &Value::Null).0 != 200 {
            let has_ended = self.server.try_wait().unwrap().is_some();
            assert!(!has_ended && began.elapsed() < PATIENCE, "Gitea did not start:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Its queues stay the default. With `TYPE = channel`, a race can leave a pull request unchecked for good.
fn settings(folder: &Path, host: &str, port: u16, ssh_port: u16) -> String {
    let folder = folder.display();
    format!(
        "
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {folder}/host-key
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
SKIP_TLS_VERIFY = true
[cron.update_checker]
ENABLED = false
"
    )
}

fn binary() -> PathBuf {
    let mut places = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|root| root.join(".tools/conda/bin/gitea"));
    places.find(|place| place.exists()).expect("run scripts/test, which installs Gitea")
}

/// Gitea does not run as root, and no other user may be able to reach the checkout.
fn install(folder: &Path) {
    let program = folder.join("gitea");
    fs::hard_link(binary(), &program).or_else(|_| fs::copy(binary(), &program).map(drop)).unwrap();
    if nix::unistd::geteuid().is_root() {
        for path in [folder.to_owned(), folder.join("app.ini"), folder.join("host-key")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

fn program(folder: &Path) -> Command {
    let mut command = Command::new(folder.join("gitea"));
    if nix::unistd::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder).env("USER", "nobody");
    command.arg("--work-path").arg(folder).arg("--config").arg(folder.join("app.ini"));
    command.current_dir(folder).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&said));
}
