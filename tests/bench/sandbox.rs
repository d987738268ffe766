//! `/bin/true` in a sandbox, from nothing to nothing. The contestants take turns, so that a noisy moment costs them alike.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use baton_sandbox::{
    Additions, Cgroups, Exit, HostUser, Launcher, Limits, Mount, Plan, Spare, Streams, Toolchains, View,
};
use serde_json::json;

use crate::harness::tool;
use crate::table::Figure::Time;
use crate::table::{Goal, NO_MARKS, Table, median, must};

const ROUNDS: usize = 200;
/// Long enough for the kernel to tear the last sandbox down, and for a spare to be prepared.
const PAUSE: Duration = Duration::from_millis(20);
const LIMITS: Limits = Limits { memory_bytes: Some(64 << 20), cpu_millis: None, pids: Some(64) };
const BUBBLEWRAP: &str = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp /bin/true";

pub fn measure(table: &mut Table) {
    let folder = tempfile::tempdir().unwrap();
    let (cgroups, user) = (Cgroups::discover("bench"), HostUser::for_this_runner());
    let plan = plan(folder.path(), user);
    write_crun_bundle(folder.path()).unwrap();
    let launcher = Launcher::new(env!("CARGO_BIN_EXE_baton"), user);
    let spare = || launcher.prepare().unwrap();
    let crun = || run(Command::new("crun").args(["--root", "state", "run", "bench"]).current_dir(&folder));

    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        times[0].push(after_pause(|| drop(baton(spare(), &plan, &cgroups))).0);
        let ahead = spare();
        times[1].push(after_pause(|| baton(ahead, &plan, &cgroups)).0);
        times[2].push(after_pause(crun).0);
        times[3].push(after_pause(bubblewrap).0);
    }
    let [whole, on_the_path, crun, bubblewrap] = times.map(median).map(Time);
    table.compare("A sandbox with its cgroup, all of it", whole, ("crun", crun), Goal::Faster(must(1.0)));
    table.compare("The same", whole, ("bubblewrap", bubblewrap), Goal::Faster(NO_MARKS.aim(1.0)));
    table.compare("The part that a node waits for", on_the_path, ("bubblewrap", bubblewrap), Goal::Faster(NO_MARKS));
}

pub fn bubblewrap() {
    run(Command::new(tool("peers/bin/bwrap")).args(BUBBLEWRAP.split(' ')));
}

fn after_pause<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    std::thread::sleep(PAUSE);
    let began = Instant::now();
    let done = work();
    (began.elapsed(), done)
}

/// As a runner makes it for a node: this machine's toolchains, five writable folders and a listener.
fn plan(folder: &Path, user: HostUser) -> Plan {
    let mut mounts = vec![baton_sandbox::hosts_file([])];
    for (number, target) in ["/workspace", "/home/agent", "/baton/out", "/baton/answers", "/tmp"].iter().enumerate() {
        let source = folder.join(number.to_string());
        fs::create_dir(&source).unwrap();
        user.give(&source).unwrap();
        mounts.push(Mount::writable(source, target));
    }
    let toolchains = Toolchains::discover(&std::env::vars().collect(), folder);
    mounts.extend(View::of_host(&toolchains, &Additions::default()).mounts);
    Plan { mounts, listeners: vec!["127.0.0.1:61080".parse().unwrap()], max_file_bytes: None }
}

/// Dropping the result clears the sandbox away.
fn baton(spare: Spare, plan: &Plan, cgroups: &Cgroups) -> baton_sandbox::Sandbox {
    let (mut sandbox, _listeners) = spare.start(plan.clone(), cgroups.create("true", LIMITS).unwrap()).unwrap();
    let null = || File::open("/dev/null").unwrap().into();
    let command =
        baton_sandbox::Command { argv: vec!["/bin/true".into()], env: BTreeMap::new(), working_folder: "/".into() };
    assert_eq!(sandbox.run(command, Streams { stdin: null(), stdout: null(), stderr: null() }).unwrap(), Exit::Code(0));
    sandbox.finish(Duration::ZERO);
    sandbox
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

fn write_crun_bundle(folder: &Path) -> std::io::Result<()> {
    let root = folder.join("rootfs");
    for name in ["usr", "proc", "dev"] {
        fs::create_dir_all(root.join(name))?;
    }
    for name in ["bin", "lib", "lib64"] {
        std::os::unix::fs::symlink(format!("usr/{name}"), root.join(name))?;
    }
    let namespaces = ["pid", "network", "ipc", "uts", "mount", "cgroup"].map(|kind| json!({ "type": kind }));
    let config = json!({
        "ociVersion": "1.0.2",
        "root": { "path": "rootfs", "readonly": true },
        "process": { "args": ["/bin/true"], "cwd": "/", "user": { "uid": 0, "gid": 0 }, "noNewPrivileges": true },
        "mounts": [
            { "destination": "/proc", "type": "proc", "source": "proc" },
            { "destination": "/dev", "type": "tmpfs", "source": "tmpfs" },
            { "destination": "/usr", "type": "bind", "source": "/usr", "options": ["bind", "ro"] },
        ],
        "linux": {
            "cgroupsPath": "/crun-bench",
            "namespaces": namespaces,
            "resources": { "memory": { "limit": LIMITS.memory_bytes }, "pids": { "limit": LIMITS.pids } },
        },
    });
    fs::write(folder.join("config.json"), config.to_string())
}
