//! Roots from a folder, an OCI archive and a real registry.

use std::fs;
use std::net::{TcpListener, TcpStream};

use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use serde_json::json;

use crate::harness::{
    Background, Model, Status, Step, World, assert_has, copy_libraries, copy_program, on_path, tool, until,
};

/// bcrypt, for the password below.
const HTPASSWD: &str = "builder:$2b$04$abcdefghijklmnopqrstuuO8vrMX5UCeOtULTSyYLg9ZZ23ypbNmq\n";
const PASSWORD: &str = "dummy-password";
const LOOK: &str = "echo $FLAVOUR $(cat /etc/motd) $(ls /opt) $(id -un)
    case $(set) in *dummy-pass[w]ord*) exit 1; esac
    test ! -e /usr/bin/perl; ! touch /opt/new 2> /dev/null";

struct TestImage {
    layers: Vec<ImageLayer>,
    config: Config,
}

fn make_root(world: &World) -> String {
    world.shell("mkdir -p root/bin; for name in sh cat id ls touch; do ln -s busybox root/bin/$name; done").ok();
    copy_program(&tool("debian/bin/busybox"), &world.path("root"));
    world.write("root/etc/motd", "first");
    world.write("root/etc/passwd", "root:x:0:0::/:/bin/sh\n");
    world.write("root/opt/gone", "");
    world.path("root").display().to_string()
}

impl TestImage {
    /// BusyBox, and a second layer that changes one file and removes another.
    fn build(world: &World) -> Self {
        make_root(world);
        world.write("upper/etc/motd", "second");
        world.write("upper/opt/.wh.gone", "");
        world.write("upper/opt/kept", "");
        world.shell("tar -czf 1.layer -C root . && tar -cf 2.layer -C upper .").ok();
        let layer = |name| fs::read(world.path(name)).unwrap();
        let config = json!({ "config": { "Env": ["PATH=/bin", "FLAVOUR=plain"] } }).to_string();
        Self {
            layers: vec![ImageLayer::oci_v1_gzip(layer("1.layer"), None), ImageLayer::oci_v1(layer("2.layer"), None)],
            config: Config::oci_v1(config, None),
        }
    }

    /// Writes it as an OCI layout in `layout/`, and returns its digest.
    fn write_layout(&self, world: &World) -> String {
        let manifest = serde_json::to_vec(&OciImageManifest::build(&self.layers, &self.config, None)).unwrap();
        let blobs = self.layers.iter().map(|layer| layer.data.to_vec()).chain([self.config.data.to_vec(), manifest]);
        let mut last = json!(null);
        for blob in blobs {
            let digest = ImageLayer::oci_v1(blob.clone(), None).sha256_digest();
            world.write(&format!("layout/blobs/{}", digest.replace(':', "/")), &blob);
            last = json!({ "mediaType": OCI_IMAGE_MEDIA_TYPE, "digest": digest, "size": blob.len() });
        }
        world.write("layout/oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#);
        world.write("layout/index.json", json!({ "schemaVersion": 2, "manifests": [last] }).to_string());
        last["digest"].as_str().unwrap().to_owned()
    }

    /// Starts a registry that wants a password, and pushes to it. Also returns the repository and the digest.
    fn serve(&self, world: &World) -> (Background, String, String) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let auth = json!({ "htpasswd": { "realm": "test", "path": world.write("htpasswd", HTPASSWD) } });
        let storage = json!({ "filesystem": { "rootdirectory": world.path("registry") } });
        let settings = json!({ "version": "0.1", "http": { "addr": address }, "auth": auth, "storage": storage });
        let mut command = world.program(tool("debian/usr/bin/docker-registry").to_str().unwrap());
        command.args(["serve", &world.write("registry.yaml", settings.to_string())]);
        let registry = world.background(command);
        until("the registry", || TcpStream::connect(address).is_ok());

        baton_proto::dial::install_crypto_provider();
        let client =
            oci_client::Client::new(ClientConfig { protocol: ClientProtocol::Http, ..ClientConfig::default() });
        let (repository, auth) =
            (format!("{address}/team/build"), RegistryAuth::Basic("builder".into(), PASSWORD.into()));
        let reference = format!("{repository}:1").parse().unwrap();
        let digest = tokio::runtime::Runtime::new().unwrap().block_on(async {
            client.push(&reference, &self.layers, self.config.clone(), &auth, None).await.unwrap();
            client.fetch_manifest_digest(&reference, &auth).await.unwrap()
        });
        (registry, repository, digest)
    }
}

fn look_in(world: &World, image: serde_json::Value, options: &[&str]) -> Status {
    world.finish(
        &world.sop(&format!(
            "nodes: {}",
            json!({ "look": { "shell": "sh", "run": LOOK, "sandbox": { "image": image } } })
        )),
        options,
    )
}

#[track_caller]
fn assert_shows(world: &World, image: serde_json::Value, expected: &str) {
    let status = look_in(world, image, &[]);
    assert_eq!((&*status.node("look").reason, world.log(&status.id, "look").trim()), ("", expected));
}

#[track_caller]
fn assert_refused(world: &World, image: serde_json::Value, words: &str) {
    assert_has(&look_in(world, image, &[]).node("look").reason, words);
}

#[test]
fn a_root_folder_is_used_as_it_is_and_the_runners_own_is_not() {
    let world = World::new();
    assert_shows(&world, json!(make_root(&world)), "first gone agent");
    assert_refused(&world, json!("/"), "would show the runner's own files");
    world.write("notes/private", "");
    assert_refused(&world, json!(world.path("notes")), "has no /bin/sh");

    world.write("home/baton.toml", "[sandbox]\nimages = ['/srv/images']");
    assert_has(&world.baton(&["exec", "--image", "./root", "--", "ls"]).fails(1), "`sandbox.images` allows");
}

#[test]
fn an_archive_is_verified_and_unpacked_for_root_and_for_anyone() {
    for world in [World::new(), World::unprivileged()] {
        let image = TestImage::build(&world);
        let digest = image.write_layout(&world);
        world.shell("tar -cf image.tar -C layout .").ok();
        let archive = world.path("image.tar").display().to_string();

        world.write(&format!("layout/blobs/{}", image.layers[1].sha256_digest().replace(':', "/")), "changed");
        assert_refused(&world, json!(world.path("layout")), "does not match its digest");
        assert_refused(&world, json!(format!("{archive}@sha256:{}", "0".repeat(64))), "it has no blobs/sha256/000");
        assert_shows(&world, json!(archive), "plain second kept agent");
        assert_shows(&world, json!(format!("{archive}@{digest}")), "plain second kept agent");
    }
}

#[test]
fn a_registrys_image_is_pulled_with_a_secret_and_cached_for_that_project_alone() {
    let world = World::new();
    let (registry, repository, digest) = TestImage::build(&world).serve(&world);
    assert_refused(&world, json!(format!("{repository}:1")), "wants other credentials");
    world.baton_with_stdin(&["secret", "set", "REGISTRY"], &format!("builder:{PASSWORD}")).ok();
    assert_shows(
        &world,
        json!({ "name": format!("{repository}:1"), "credentials": "REGISTRY" }),
        "plain second kept agent",
    );

    drop(registry);
    let pinned = json!(format!("{repository}@{digest}"));
    assert_shows(&world, pinned.clone(), "plain second kept agent");
    assert_has(&look_in(&world, pinned, &["--project", "other"]).node("look").reason, "cannot be pulled");
}

mod agent {
    use super::*;

    #[test]
    fn an_agent_needs_only_bash_and_glibc_of_an_image() {
        let world = World::new();
        let root = make_root(&world);
        copy_program(&on_path("bash"), root.as_ref());
        copy_libraries(&tool("node_modules/.bin/claude"), root.as_ref());
        let model = Model::start([Step::shell("cat /etc/motd"), Step::Say("Done.")]);
        model.add_account(&world, &[]);
        let run = world
            .succeed(
                &world.sop(&format!("nodes: {{ look: {{ agent: developer, sandbox: {{ image: {root} }} }} }}")),
                &[],
            )
            .id;
        assert_has(&world.log(&run, "look"), "│ first");
    }
}
