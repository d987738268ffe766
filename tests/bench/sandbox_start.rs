//! Times `/bin/true` in a sandbox from nothing to nothing, beside bubblewrap and crun. The three take
//! turns, so that a noisy moment costs them alike. `scripts/bench-sandbox` runs it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::ensure;
use baton_sandbox::{Additions, Cgroups, Exit, HostUser, Limits, Mount, Plan, Sandbox, Streams, Toolchains, View};
use serde_json::json;

const ROUNDS: usize = 300;
const WARM_UP_ROUNDS: usize = 10;
/// Long enough for the kernel to tear the last sandbox down.
const PAUSE: Duration = Duration::from_millis(30);
const LIMITS: Limits = Limits { memory_bytes: Some(64 << 20), cpu_millis: None, pids: Some(64) };
const BUBBLEWRAP: &str = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp /bin/true";

type Contestant<'a> = (&'a str, &'a dyn Fn() -> anyhow::Result<()>);

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let cgroups = Cgroups::discover("bench");
    let plan = plan(folder.path())?;
    write_crun_bundle(folder.path())?;

    let contestants: [Contestant; 3] = [
        ("Baton", &|| baton(plan.clone(), &cgroups)),
        ("bubblewrap", &|| run(Command::new("bwrap").args(BUBBLEWRAP.split(' ')))),
        ("crun", &|| run(Command::new("crun").args(["--root", "state", "run", "bench"]).current_dir(&folder))),
    ];
    let (rested, busy) = (medians(&contestants, PAUSE)?, medians(&contestants, Duration::ZERO)?);

    println!("| Median | After a pause | Back to back |\n| --- | --- | --- |");
    for (((name, _), rested), busy) in contestants.iter().zip(rested).zip(busy) {
        println!("| {name} | {rested:.1?} | {busy:.1?} |");
    }
    println!("\nBaton's plan had {} entries.", plan.mounts.len());
    Ok(())
}

fn medians(contestants: &[Contestant], pause: Duration) -> anyhow::Result<Vec<Duration>> {
    let mut times = vec![Vec::new(); contestants.len()];
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        for ((_, start), times) in contestants.iter().zip(&mut times) {
            std::thread::sleep(pause);
            let began = Instant::now();
            start()?;
            times.push(began.elapsed());
        }
    }
    Ok(times.iter_mut().map(|times| *times[WARM_UP_ROUNDS..].select_nth_unstable(ROUNDS / 2).1).collect())
}

/// As a runner makes it for a node: this machine's toolchains, five writable folders and two listeners.
fn plan(folder: &Path) -> anyhow::Result<Plan> {
    let user = HostUser::for_this_runner();
    let mut mounts = vec![baton_sandbox::hosts_file([])];
    for (number, target) in ["/workspace", "/home/agent", "/baton/out", "/baton/answers", "/tmp"].iter().enumerate() {
        let source = folder.join(number.to_string());
        fs::create_dir(&source)?;
        user.give(&source)?;
        mounts.push(Mount::writable(source, target));
    }
    let toolchains = Toolchains::discover(&std::env::vars().collect(), folder);
    mounts.extend(View::of_host(&toolchains, &Additions::default()).mounts);
    let listeners = vec!["127.0.0.1:61080".parse()?, "127.0.0.1:61081".parse()?];
    Ok(Plan { user, mounts, listeners, max_file_bytes: None })
}

fn baton(plan: Plan, cgroups: &Cgroups) -> anyhow::Result<()> {
    let program = Path::new(env!("CARGO_BIN_EXE_baton"));
    let (mut sandbox, _listeners) = Sandbox::start(program, plan, cgroups.create("true", LIMITS)?)?;
    let null = || File::open("/dev/null").map(Into::into);
    let command =
        baton_sandbox::Command { argv: vec!["/bin/true".into()], env: BTreeMap::new(), working_folder: "/".into() };
    ensure!(sandbox.run(command, Streams { stdin: null()?, stdout: null()?, stderr: null()? })? == Exit::Code(0));
    sandbox.finish(Duration::ZERO)?;
    Ok(())
}

fn run(command: &mut Command) -> anyhow::Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

fn write_crun_bundle(folder: &Path) -> anyhow::Result<()> {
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
    Ok(fs::write(folder.join("config.json"), config.to_string())?)
}
