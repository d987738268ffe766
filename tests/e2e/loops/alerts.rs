//! Alerts become incidents.

use serde_json::{Value, json};

use super::{ASKS, text};
use crate::harness::{Background, World, assert_has, free_ports, tool, until, until_some};
use crate::services::curl;

fn incidents(world: &World) -> Vec<Value> {
    world.json(&["task", "list", "--all"]).as_array().unwrap().clone()
}

pub struct Alertmanager {
    process: Background,
    address: String,
}

impl Alertmanager {
    pub fn start(world: &World, settings: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_ports::<1>()[0]);
        // Debian's build has the path of its templates built in.
        let script = r#"mount --bind "$0/share" /usr/share && exec "$0/bin/prometheus-alertmanager" "$@""#;
        let mut command = world.program("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(tool("debian/usr"));
        command.args(["--config.file", &world.write("alertmanager.yml", settings)]);
        command.args(["--storage.path=data", "--cluster.listen-address=", "--web.listen-address", &address]);
        Self { process: world.background(command), address }
    }

    pub fn post(&self, alert: Value) {
        let (url, body) = (format!("http://{}/api/v2/alerts", self.address), Value::Array(vec![alert]).to_string());
        until("Alertmanager", || {
            assert!(!self.process.stderr().contains(" err="), "{}", self.process.stderr());
            curl::send("POST", &url, &[], Some(body.as_bytes())).0 == 200
        });
    }
}

#[test]
fn alertmanager_opens_one_incident_for_each_fingerprint_and_says_when_it_is_over() {
    let world = World::up();
    let added = world.json(&["trigger", "add", "monitor", "--alerts"]);
    let sending = json!({
        "authorization": { "credentials": added["webhook"]["secret"] },
        "tls_config": { "ca_file": world.path("home/server/ca.pem") },
    });
    let webhook = json!({ "url": added["webhook"]["url"], "http_config": sending });
    let settings = json!({
        "route": { "receiver": "baton", "group_wait": "0s", "group_interval": "200ms", "repeat_interval": "200ms" },
        "receivers": [{ "name": "baton", "webhook_configs": [webhook] }],
    });
    let alertmanager = Alertmanager::start(&world, &settings.to_string());
    let post = |host: &str, ends: &str| {
        let labels = json!({ "alertname": "DiskFull", "instance": host, "severity": "critical" });
        let annotations = json!({ "summary": format!("{host} has no room") });
        let starts = "2020-01-01T00:00:00Z";
        alertmanager.post(json!({ "labels": labels, "annotations": annotations, "startsAt": starts, "endsAt": ends }));
    };

    post("db1", "2100-01-01T00:00:00Z");
    let first = until_some("an incident", || incidents(&world).pop());
    assert_eq!(
        [&first["type"], &first["priority"], &first["title"]],
        ["incident", "urgent", "DiskFull: db1 has no room"]
    );
    // It comes in one group with the first, which is so sent again.
    post("db2", "2100-01-01T00:00:00Z");
    until("another incident", || incidents(&world).len() > 1);
    post("db1", &jiff::Timestamp::now().to_string());
    until("the news", || world.baton(&["task", "show", text(&first["key"])]).ok().contains("it is resolved"));
    assert_eq!(incidents(&world).len(), 2);
}

#[test]
fn a_closed_incident_stays_closed_until_its_alert_fires_anew() {
    let world = World::up();
    let added = world.add_trigger("monitor", ASKS, &["--alerts", "--start", "--hourly-limit", "1"]);
    let alert =
        |started| json!({ "fingerprint": "queue", "title": "The queue is long", "started": started }).to_string();
    assert_eq!(curl::send("POST", text(&added["webhook"]["url"]), &[], Some(alert("monday").as_bytes())).0, 401);
    assert_eq!(world.send_webhook(&added, "a", r#"{"title": "It has no fingerprint"}"#), 400);

    assert_eq!(["b", "c"].map(|id| world.send_webhook(&added, id, &alert("monday"))), [204; 2]);
    until("its run", || !world.task("T-1")["run"].is_null());
    world.until_node(&world.run_of("T-1"), "ask", "waiting");
    world.baton(&["approve", &world.run_of("T-1"), "ask"]).ok();
    world.until_column("T-1", "Done");
    world.send_webhook(&added, "d", &alert("monday"));
    assert_eq!(incidents(&world).len(), 1);

    world.send_webhook(&added, "e", &alert("tuesday"));
    assert_eq!([&world.task("T-2")["title"], &world.task("T-2")["column"]], ["The queue is long", "Backlog"]);
    assert_has(&world.baton(&["trigger", "log", "monitor"]).ok(), "T-2 is in the backlog, since 1 were started");
}
