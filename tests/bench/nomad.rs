//! Nomad: one agent that is server and client, with batch jobs under its `exec` driver.

use std::path::Path;
use std::time::Duration;

use nix::sys::signal::Signal;
use reqwest::{Client, Response};
use serde_json::{Value, json};

use crate::harness::{Background, World, copy_program, tool};

const API: &str = "http://127.0.0.1:4646/v1";

pub struct Nomad {
    agent: Background,
    http: Client,
    _world: World,
}

impl Nomad {
    /// Its tasks get two programs and the folder `data`. By default it would link all of /usr for each.
    pub async fn start(data: Option<&Path>) -> Self {
        let world = World::new();
        world.set_mode("", 0o755);
        let root = world.path("root");
        ["/bin/true", "/bin/cat"].into_iter().for_each(|program| copy_program(Path::new(program), &root));
        let mut chroot = json!({ root.to_str().unwrap(): "/" });
        if let Some(data) = data {
            chroot[data.to_str().unwrap()] = "/data".into();
        }
        let no_clouds = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault";
        let settings = json!({
            "data_dir": world.path("data"),
            "bind_addr": "127.0.0.1",
            "advertise": { "http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1" },
            "log_level": "WARN",
            "disable_update_check": true,
            "consul": { "auto_advertise": false, "server_auto_join": false, "client_auto_join": false },
            "ui": { "enabled": false },
            "server": { "enabled": true, "bootstrap_expect": 1 },
            "client": {
                "enabled": true,
                "servers": ["127.0.0.1:4647"],
                "network_interface": "lo",
                "gc_disk_usage_threshold": 99,
                "options": { "fingerprint.denylist": no_clouds, "driver.allowlist": "exec" },
                "chroot_env": chroot,
            },
        });
        // The mounts that it leaves would slow every later sandbox.
        let mut command = world.program("unshare");
        command.arg("--mount").arg(tool("peers/bin/nomad"));
        command.args(["agent", "-config", &world.write("nomad.json", settings.to_string())]);
        let http = Client::builder().no_proxy().build().unwrap();
        let mut nomad = Self { agent: world.background(command), http, _world: world };
        while !nomad.is_ready().await {
            assert!(!nomad.agent.has_ended(), "{}", String::from_utf8_lossy(&nomad.agent.stdout_bytes()));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        nomad
    }

    async fn is_ready(&self) -> bool {
        let Ok(response) = self.http.get(format!("{API}/nodes")).send().await else { return false };
        let node = &body_of(response).await[0];
        node["Status"] == "ready" && node["Drivers"]["exec"]["Healthy"] == true
    }

    pub fn process(&self) -> u32 {
        self.agent.id()
    }

    pub async fn register(&self, name: &str, command: &[&str]) {
        let task = json!({
            "Name": "task",
            "Driver": "exec",
            "Config": { "command": command[0], "args": command[1..] },
            "Resources": { "CPU": 100, "MemoryMB": 64 },
            "LogConfig": { "MaxFiles": 25, "MaxFileSizeMB": 10 },
        });
        let group = json!({ "Name": "group", "Tasks": [task], "RestartPolicy": { "Attempts": 0, "Mode": "fail" } });
        let job = json!({ "ID": name, "Type": "batch", "ParameterizedJob": {}, "TaskGroups": [group] });
        self.post("jobs", json!({ "Job": job })).await;
    }

    /// Returns the new job's id, as it is written in a path.
    pub async fn dispatch(&self, name: &str) -> String {
        self.post(&format!("job/{name}/dispatch"), json!({})).await["DispatchedJobID"]
            .as_str()
            .unwrap()
            .replace('/', "%2F")
    }

    /// Returns the job's allocation. The queries block, so no interval is added to its time.
    pub async fn until(&self, job: &str, states: &[&str]) -> Value {
        let mut index = "1".to_owned();
        loop {
            let response = self.get(&format!("job/{job}/allocations?index={index}&wait=10s")).await;
            index = response.headers()["x-nomad-index"].to_str().unwrap().to_owned();
            let allocation = body_of(response).await[0].clone();
            assert_ne!(allocation["ClientStatus"], "failed", "{allocation}");
            if states.iter().any(|state| allocation["ClientStatus"] == *state) {
                return allocation;
            }
        }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.http.get(format!("{API}/{path}")).send().await.unwrap().error_for_status().unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let response = self.http.post(format!("{API}/{path}")).body(body.to_string()).send().await.unwrap();
        body_of(response.error_for_status().unwrap()).await
    }
}

impl Drop for Nomad {
    fn drop(&mut self) {
        self.agent.signal(Signal::SIGINT);
        self.agent.wait();
    }
}

async fn body_of(response: Response) -> Value {
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default()
}
