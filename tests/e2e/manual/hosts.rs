//! Setting up control planes and runners.

use super::example::{Example, examples_of};
use super::reader::PROJECT_FILE;
use crate::harness::{Background, Postgres, S3, Site, World, assert_has, free_ports, until};
use crate::services::curl;

const PRINTS: &str = "nodes: { job: { run: echo printed } }";

impl World {
    /// For an example that ends by starting a control plane.
    fn serve(&self, example: Example) -> Background {
        let server = self.begin(&example.with("baton server", "exec baton server"));
        until("the control plane", || server.stderr().contains("listening"));
        server
    }
}

fn free_address() -> String {
    format!("127.0.0.1:{}", free_ports::<1>()[0])
}

#[test]
fn fleet() {
    let [starting, reusable] = examples_of("docs/fleet.md");
    let [server, invite, runner] = starting.lines();
    let (world, host) = (World::reader(), World::reader());
    let _server = world.serve(server.with("0.0.0.0:7433", &free_address()));
    let _runner = host.begin(&runner.with("TOKEN", world.type_in(&invite).trim()));
    world.try_sop("nodes: { job: { run: 'true', runs_on: { zone: lab } } }", &[]);

    let _cloud = world.runner_with_token("cloud", world.type_in(&reusable).trim(), &[]);
    world.try_sop("nodes: { job: { run: 'true', runs_on: { zone: cloud } } }", &["--project", "web"]);
}

#[test]
fn replicas() {
    let [starting] = examples_of("docs/replicas.md");
    let (world, database, bucket, address) = (World::reader(), Postgres::start(), S3::start(), free_address());
    let [(_, key_id), (_, key)] = S3::KEYS;
    let starting = starting
        .with("postgres://baton:PASSWORD@db.example.com/baton?sslmode=verify-full", &database.url())
        .with("s3://baton/production?endpoint=https://s3.example.com", &bucket.url())
        .with("KEY_ID=…", &format!("KEY_ID={key_id}"))
        .with("ACCESS_KEY=…", &format!("ACCESS_KEY={key}"))
        .with("…", "$(openssl rand -hex 32)");
    let _server = world.serve(starting.with("0.0.0.0:7433", &address).with("baton.example.com:7433", &address));
    let _runner = world.runner("one", &[]);
    world.try_sop(PRINTS, &[]);
    assert_eq!(database.query("SELECT COUNT(*) FROM runs").trim(), "1");
    assert!(!bucket.keys().is_empty());
}

#[test]
fn operating() {
    let [backup, restore, moving] = examples_of("docs/operating.md");
    let old = World::reader();
    let run = old.try_sop(PRINTS, &[]);
    old.type_in(&backup);

    let mut world = World::without_database();
    world.put_baton_on_path();
    world.repo(&[]);
    world.set("BATON_LISTEN", free_address());
    let key = std::fs::read_to_string(old.path("home/server/vault.key")).unwrap();
    let restore = restore.with("baton-2026-12-01", &format!("{}/baton-*", old.checkout().path)).with("…", key.trim());
    let (server, _runner) = (world.serve(restore), world.runner("one", &[]));
    assert_eq!(world.log(&run.id, "job"), "printed\n");

    let database = Postgres::start();
    let moving = moving.with("postgres://baton@db.example.com/baton", &database.url()).with("RUNNER", "one");
    let [_createdb, drain, backup, restore, start, resume] = moving.lines();
    world.set("BATON_VAULT_KEY", key.trim());
    world.type_in(&drain);
    world.type_in(&backup);
    drop(server);
    world.type_in(&restore);
    let _server = world.serve(start);
    world.type_in(&resume);
    world.try_sop(PRINTS, &[]);
    assert_eq!(database.query("SELECT COUNT(*) FROM runs").trim(), "2");
}

#[test]
fn deploying() {
    let [_package, _compose, _kubernetes, certificate] = examples_of("docs/deploying.md");
    let world = World::reader();
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let chain = world.write("etc/fullchain.pem", own.cert.pem());
    world.write("etc/key.pem", own.signing_key.serialize_pem());
    world.configure(&certificate.with("/etc/baton", world.path("etc").to_str().unwrap()));
    world.baton(&["up"]).ok();
    let url = format!("https://{}/", world.login().server.replace("127.0.0.1", "localhost"));
    assert_eq!(curl::send("GET", &url, &["--cacert".into(), chain], None).0, 401);
}

#[test]
fn telemetry() {
    let [settings] = examples_of("docs/telemetry.md");
    let (world, [collector, server, runner]) = (World::reader(), free_ports().map(|port| port.to_string()));
    world.configure(
        &settings
            .with(":4317", &format!(":{collector}"))
            .with("7434\"", &format!("{server}\""))
            .with("7435\"", &format!("{runner}\"")),
    );
    world.baton(&["up"]).ok();
    for port in [server, runner] {
        assert_has(&curl::send("GET", &format!("http://127.0.0.1:{port}/metrics"), &[], None).1, "baton_");
    }
}

#[test]
fn retention() {
    let [settings] = examples_of("docs/retention.md");
    let world = World::reader();
    world.configure(&settings);
    let run = world.try_sop(PRINTS, &[]);
    world.baton(&["gc"]).ok();
    assert_eq!(world.log(&run.id, "job"), "printed\n");
}

#[test]
fn network() {
    let [refusal, project, ceiling, company] = examples_of("docs/network.md");
    let (world, site) = (World::reader(), Site::start());
    let address = site.address().to_string();
    world.configure(&ceiling.with("db.internal:5432", &address));
    let fetch_with = |network: &str| {
        let node = format!("test:\n  run: {} --fail\n  sandbox: {{ network: {network} }}", site.fetch("page"));
        world.checkout().baton(&["run", &world.sop(&format!("nodes:\n{}", textwrap::indent(&node, "  ")))])
    };
    assert_has(&fetch_with("open").stderr, refusal.with("db.internal:5432", &address).text.trim());
    let advised = format!(r#"["open", "{address}"]"#);
    fetch_with(&advised).ok();
    world.checkout().commit(&[(PROJECT_FILE, &project.text)]);
    fetch_with(&advised).fails(1);
    world.baton(&["down"]).ok();

    let ca = world.write("ca.pem", std::fs::read(world.path("home/server/ca.pem")).unwrap());
    world.configure(&company.with("proxy.internal:3128", &free_address()).with("/etc/company/ca.pem", &ca));
    let run = world.try_sop("nodes: { job: { run: 'echo $HTTPS_PROXY; cat $SSL_CERT_FILE' } }", &[]);
    assert_has(&world.log(&run.id, "job"), &std::fs::read_to_string(ca).unwrap());
}

mod limits {
    use super::*;

    #[test]
    fn sandbox() {
        let [commands, mounts, images, cache, limits] = examples_of("docs/sandbox.md");
        let world = World::reader();
        world.provide("cargo", "echo tested in $PWD");
        assert_has(&world.type_in(&commands), "tested in /workspace");

        for file in ["opt/android-sdk/version", "srv/ci/cargo.toml", "srv/ccache/stats"] {
            world.write(file, "mounted\n");
        }
        world.configure(&mounts.with("source = \"/", &format!("source = \"{}", world.path("").display())));
        let run = world.try_sop(&limits.as_keys_of("run: cat ~/.cargo/config.toml"), &[]);
        assert_eq!(world.log(&run.id, "job"), "mounted\n");

        world.checkout().commit(&[(".gitignore", "target\n")]);
        let counts = cache.as_keys_of("run: mkdir -p target; echo built >> target/log; wc -l < target/log");
        assert_eq!([(); 2].map(|()| world.log(&world.try_sop(&counts, &[]).id, "job")), ["1\n", "2\n"]);

        for image in images.lines::<3>() {
            world.baton(&["validate", &world.sop(&image.as_keys_of("run: 'true'"))]).ok();
        }
    }
}
