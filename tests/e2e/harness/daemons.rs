//! Control planes and runners in the foreground, and a client of the API.

use std::fs::{self, File};

use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::token::{AccessToken, Login};

use super::{Background, World, until};

pub const ANY_PORT: &str = "127.0.0.1:0";

impl World {
    /// A control plane in the user's own `BATON_HOME`.
    pub fn server(&self, address: &str) -> Background {
        let server = self.background(self.command(&["server", "--listen", address]));
        until("the control plane", || self.baton(&["fleet", "list"]).code == Some(0));
        server
    }

    /// Another control plane, with a `BATON_HOME` of its own and the first one's key. Also returns its address.
    pub fn replica(&self, name: &str) -> (Background, String) {
        let mut command = self.command(&["server", "--listen", ANY_PORT]);
        command.env("BATON_HOME", self.path(name));
        command.env("BATON_VAULT_KEY", fs::read_to_string(self.path("home/server/vault.key")).unwrap());
        let replica = self.background(command);
        until("the replica", || replica.stderr().contains("listening"));
        (replica, self.login_in(name).server)
    }

    /// A runner with a `BATON_HOME` of its own, once it is connected.
    pub fn runner(&self, name: &str, options: &[&str]) -> Background {
        let runner = self.runner_with_token(name, &self.invite(&[]), options);
        self.until_runner(name, "connected");
        runner
    }

    pub fn runner_with_token(&self, name: &str, token: &str, options: &[&str]) -> Background {
        self.runner_in(name, &[&["--join", token, "--name", name], options].concat())
    }

    pub fn runner_in(&self, home: &str, options: &[&str]) -> Background {
        let mut command = self.command(&["runner"]);
        command.args(options).env("BATON_HOME", self.path(home));
        self.background(command)
    }

    #[track_caller]
    pub fn invite(&self, options: &[&str]) -> String {
        self.baton(&[&["fleet", "invite"], options].concat()).ok().trim().to_owned()
    }

    #[track_caller]
    pub fn until_runner(&self, name: &str, state: &str) {
        let is_it = |line: &str| line.split_whitespace().take(2).eq([name, state]);
        until(&format!("`{name}` to be {state}"), || self.baton(&["fleet", "list"]).stdout.lines().any(is_it));
    }

    /// The address and token that the control plane left for its admin.
    pub fn login(&self) -> Login {
        self.login_in("home")
    }

    pub fn login_in(&self, home: &str) -> Login {
        serde_json::from_reader(File::open(self.path(home).join("server/login.json")).unwrap()).unwrap()
    }
}

/// Call it in a Tokio runtime.
pub fn connect(login: &Login) -> Connection {
    let token: AccessToken = login.token.parse().unwrap();
    dial(&login.server, token.ca, Proof::Token(&token)).unwrap()
}
