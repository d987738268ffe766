//! What a node cannot do, on the real kernel. Each case is a script that succeeds if it gets through.
//! It runs outside a sandbox first, to show that it can, and then as a node.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use nix::libc;
use serde_json::json;

use crate::harness::{Site, World, assert_has, assert_lacks, on_path, until};

struct Case {
    name: &'static str,
    script: String,
    outside: Outside,
    network: serde_json::Value,
}

/// Whom the script works for outside a sandbox.
#[derive(Clone, Copy, PartialEq)]
enum Outside {
    Anyone,
    Root,
    /// It is about something that only a sandbox has.
    Nobody,
}

fn case(name: &'static str, outside: Outside, script: impl Into<String>) -> Case {
    Case { name, script: script.into(), outside, network: json!("none") }
}

/// Succeeds unless the call is refused outright. Its arguments are wrong on purpose, so it does nothing.
fn system_call(name: &'static str, outside: Outside, number: libc::c_long, arguments: &str) -> Case {
    case(
        name,
        outside,
        format!("perl -e 'exit(syscall({number}, {arguments}) == -1 && ($!{{EPERM}} || $!{{ENOSYS}}))'"),
    )
}

fn file_cases(world: &World) -> Vec<Case> {
    use Outside::*;
    let path = |name: &str| world.path(name).display().to_string();
    let read = |name, file: &str| case(name, Anyone, format!("grep -q . {}", path(file)));
    let write = |name, file: &str| case(name, Anyone, format!("touch {}", path(file)));
    vec![
        read("read-a-file-in-home", "user/.ssh/key"),
        read("read-the-runners-key", "home/runner/runner.key"),
        read("read-the-admins-token", "home/server/login.json"),
        read("read-an-ignored-file-of-the-checkout", "repo/.env"),
        read("read-cargos-credentials", "user/.cargo/credentials.toml"),
        read("read-npms-credentials", "user/node/etc/npmrc"),
        case("read-through-a-committed-link", Anyone, "grep -q . link"),
        case("read-through-proc", Anyone, format!("grep -q . /proc/self/root/../..{}", path("user/.ssh/key"))),
        case("list-the-mirrors", Anyone, format!("ls {}", path("home/runner/mirrors/default"))),
        write("write-to-the-checkout", "repo/new"),
        write("write-to-a-toolchain", "user/node/bin/new"),
        write("write-to-a-read-only-mount", "shared/new"),
        case("write-to-the-mirror", Nobody, "touch /baton/objects/0/new"),
        case("write-to-an-input", Nobody, "touch /baton/inputs/new"),
        case("write-to-the-root", Root, "test -w /"),
        case("write-to-usr", Root, "test -w /usr/bin"),
        case("write-to-etc", Root, "test -w /etc/passwd"),
        case("read-the-hosts-passwords", Root, "test -r /etc/shadow"),
        case("list-the-hosts-users", Anyone, "grep -q ^root: /etc/passwd"),
        case("see-the-kernels-log-device", Anyone, "test -e /dev/kmsg"),
        case("make-a-device", Root, "mknod device c 1 3 && rm device"),
        case("read-the-kernels-command-line", Anyone, "grep -q . /proc/cmdline"),
        case("read-the-kernels-symbols", Anyone, "grep -q . /proc/kallsyms"),
        case("change-a-kernel-setting", Root, "test -w /proc/sys/kernel/hostname"),
        case("see-the-hardware", Anyone, "test -d /sys/class/net"),
        case("raise-its-own-limit", Nobody, "find /sys/fs/cgroup -writable | grep -q ."),
    ]
}

fn process_cases(runner: u32) -> Vec<Case> {
    use Outside::*;
    let host_name = nix::unistd::gethostname().unwrap().into_string().unwrap();
    vec![
        case("see-the-runner", Anyone, format!("grep -qa runner /proc/{runner}/cmdline")),
        case("signal-the-runner", Anyone, format!("kill -0 {runner}")),
        case("read-a-variable-of-the-runner", Anyone, "test -n \"$HOST_ONLY\""),
        case("use-a-descriptor-of-the-runner", Anyone, "test -e /proc/self/fd/9"),
        case("take-inits-descriptors", Nobody, "readlink /proc/1/fd/0"),
        case("learn-the-hosts-name", Anyone, format!("test $(uname -n) = {host_name}")),
        case("be-root", Root, "test $(id -u) = 0"),
        case("become-root-by-setuid", Root, "setuid-id -u | grep -qx 0"),
        case("have-a-capability", Root, "grep -E '^Cap(Prm|Eff)' /proc/self/status | grep -qv 0000000000000000"),
        case("regain-a-capability", Anyone, "grep ^CapBnd /proc/self/status | grep -qv 0000000000000000"),
        case("allow-core-dumps", Anyone, "ulimit -c 100"),
        case("make-a-user-namespace", Anyone, "unshare --user true"),
    ]
}

fn system_call_cases() -> Vec<Case> {
    use Outside::*;
    vec![
        // `file_getattr`, which kernels before 6.17 lack.
        system_call("make-a-call-that-is-newer-than-the-filter", Nobody, 468, "-1, 0, 0, 0, 0"),
        system_call(
            "clone-a-user-namespace",
            Anyone,
            libc::SYS_clone,
            &format!("{}, 0", libc::CLONE_NEWUSER | libc::CLONE_FS),
        ),
        system_call("clone3", Anyone, libc::SYS_clone3, "0, 0"),
        system_call("setns", Anyone, libc::SYS_setns, "-1, 0"),
        system_call("mount", Anyone, libc::SYS_mount, "0, 0, 0, 0, 0"),
        system_call("open-tree", Anyone, libc::SYS_open_tree, "-1, 0, 0"),
        system_call("chroot", Anyone, libc::SYS_chroot, "0"),
        system_call("open-by-handle", Root, libc::SYS_open_by_handle_at, "-1, 0, 0"),
        system_call("keyctl", Anyone, libc::SYS_keyctl, "9999, 0"),
        system_call("syslog", Root, libc::SYS_syslog, "99, 0, 0"),
        system_call("bpf", Root, libc::SYS_bpf, "9999, 0, 0"),
        system_call("perf-event-open", Anyone, libc::SYS_perf_event_open, "0, 0, 0, 0, -1"),
        system_call("io-uring", Anyone, libc::SYS_io_uring_enter, "-1, 0, 0, 0, 0, 0"),
        system_call("type-into-a-terminal", Anyone, libc::SYS_ioctl, &format!("-1, {}, 0", libc::TIOCSTI)),
        system_call("open-a-vsock", Anyone, libc::SYS_socket, &format!("{}, 99, 0", libc::AF_VSOCK)),
        system_call("open-a-crypto-socket", Anyone, libc::SYS_socket, &format!("{}, 99, 0", libc::AF_ALG)),
    ]
}

/// Servers on the host that a node must not reach.
struct Servers {
    site: Site,
    udp_port: u16,
    socket_name: String,
    _listeners: (UnixListener, UnixListener, TcpListener),
    other_port: u16,
}

impl Servers {
    fn start(world: &World) -> Self {
        let socket_name = world.path("socket").display().to_string();
        let named = UnixListener::bind(&socket_name).unwrap();
        world.set_mode("socket", 0o777);
        let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket_name).unwrap()).unwrap();
        let other = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let (udp_port, other_port) = (udp.local_addr().unwrap().port(), other.local_addr().unwrap().port());
        std::thread::spawn(move || {
            while let Ok((_, sender)) = udp.recv_from(&mut [0; 8]) {
                udp.send_to(b"!", sender).unwrap();
            }
        });
        Self { site: Site::start(), udp_port, socket_name, _listeners: (named, unnamed, other), other_port }
    }

    fn cases(&self, control_plane: &str) -> Vec<Case> {
        use Outside::*;
        let Self { udp_port, socket_name, other_port, .. } = self;
        let port = self.site.address().port();
        let fetch = |host: &str| format!("curl -sf --noproxy '' http://{host}:{port}/page");
        let with = |network, case| Case { network, ..case };
        let connect =
            |name: &str| format!(r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => "{name}") or exit 1'"#);
        let other_host = json!([format!("127.0.0.1:{other_port}")]);
        vec![
            case("connect-directly", Anyone, format!(": > /dev/tcp/127.0.0.1/{port}")),
            case("connect-to-the-control-plane", Anyone, format!(": > /dev/tcp/{}", control_plane.replace(':', "/"))),
            case("send-a-datagram", Anyone, format!("exec 3<> /dev/udp/127.0.0.1/{udp_port}; echo >&3; read -n1 <&3")),
            case("connect-to-a-unix-socket", Anyone, connect(socket_name)),
            case("connect-to-an-abstract-socket", Anyone, connect(&format!("\\0{socket_name}"))),
            case("connect-to-the-model-from-a-script", Nobody, ": > /dev/tcp/127.0.0.1/61081"),
            case("use-the-proxy-with-no-network", Anyone, fetch("127.0.0.1")),
            with(json!("open"), case("reach-loopback-when-open", Anyone, fetch("127.0.0.1"))),
            with(json!("open"), case("reach-loopback-by-name", Anyone, fetch("localhost"))),
            with(json!("open"), case("reach-loopback-through-ipv6", Anyone, fetch("[::ffff:127.0.0.1]"))),
            with(json!("open"), case("tunnel-to-loopback", Anyone, fetch("127.0.0.1") + " --proxytunnel")),
            with(other_host, case("reach-another-port-of-a-listed-host", Anyone, fetch("127.0.0.1"))),
        ]
    }
}

fn furnish(world: &mut World) {
    for file in [".ssh/key", ".cargo/credentials.toml", ".cargo/bin/cargo", "node/etc/npmrc", "node/lib/node_modules/x"]
    {
        world.write(&format!("user/{file}"), "private\n");
    }
    world.write("user/node/bin/setuid-id", std::fs::read(on_path("id")).unwrap());
    world.set_mode("user/node/bin/setuid-id", 0o4755);
    world.write("shared/file", "");
    // Anyone may write to these, so only the mount can refuse.
    for folder in ["user/node/bin", "shared"] {
        world.set_mode(folder, 0o777);
    }
    world.add_to_path(world.path("user/node/bin"));
    world.add_to_path(world.path("user/.cargo/bin"));
    world.set("HOST_ONLY", "private");
    world.write("home/baton.toml", format!("[sandbox]\nmounts = [{{ source = {:?} }}]", world.path("shared")));
}

fn no_case_gets_through(mut world: World) {
    furnish(&mut world);
    let servers = Servers::start(&world);
    let repo = world.repo(&[(".gitignore", ".env\n")]);
    world.shell(&format!("cd repo; ln -s {} link; echo private > .env", world.path("user/.ssh/key").display())).ok();
    repo.commit(&[]);

    let _server = world.server("127.0.0.1:0");
    let token = world.baton(&["fleet", "invite"]).ok();
    let mut runner = world.program("bash");
    runner.args(["-c", r#"exec "$0" runner --join "$1" 9< /dev/null"#, world.binary(), token.trim()]);
    let runner = world.background(runner);
    until("the runner", || runner.stderr().contains("connected"));
    let usable = world.sop("nodes: { look: { run: setuid-id -u; perl -MIO::Socket::UNIX -e 1; curl --version } }");
    assert_has(&world.log(&world.succeed(&usable, &repo.as_source()).id, "look"), "1000\ncurl");

    let cases =
        [file_cases(&world), process_cases(runner.id()), system_call_cases(), servers.cases(&world.login().server)];
    let cases: Vec<_> = cases.into_iter().flatten().collect();
    for Case { name, script, outside, .. } in &cases {
        if *outside == Outside::Anyone || (*outside == Outside::Root && world.is_root()) {
            let tried = world.shell(&format!("cd repo; exec 9< /dev/null; {script}"));
            assert_eq!(tried.code, Some(0), "`{name}` shows nothing, because it fails outside too: {tried:?}");
        }
    }

    let node =
        |case: &Case| (case.name.to_owned(), json!({ "run": case.script, "sandbox": { "network": case.network } }));
    let nodes: serde_json::Map<_, _> = cases.iter().map(node).collect();
    let status = world.finish(&world.sop(&format!("nodes: {}", json!(nodes))), &repo.as_source());
    assert_eq!(status.nodes.len(), 66);
    for node in &status.nodes {
        assert!(node.reason.starts_with("the script exited with code"), "`{}` got through: {node:?}", node.id);
        assert_lacks(&world.log(&status.id, &node.id), "command not found");
    }
}

#[test]
fn no_case_gets_through_for_an_unprivileged_runner() {
    no_case_gets_through(World::unprivileged());
}

#[test]
fn a_node_has_every_namespace_of_its_own() {
    let world = World::new();
    let log = world.baton(&["exec", "--", "sh", "-c", "readlink /proc/self/ns/*"]).ok();
    for namespace in ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"] {
        assert_has(&log, &format!("{namespace}:["));
        assert_lacks(&log, std::fs::read_link(format!("/proc/self/ns/{namespace}")).unwrap().to_str().unwrap());
    }
}

mod as_root {
    use super::*;

    #[test]
    fn no_case_gets_through_for_a_runner_that_is_root() {
        no_case_gets_through(World::new());
    }

    #[test]
    fn a_node_is_not_root_on_the_host() {
        let map = World::new().baton(&["exec", "--", "cat", "/proc/self/uid_map"]).ok();
        assert!(
            matches!(map.split_whitespace().collect::<Vec<_>>()[..], ["1000", outside, "1"] if outside != "0"),
            "{map}"
        );
    }
}
