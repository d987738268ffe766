//! Limits on each layout of cgroups, as root and as a user with a delegated subtree, in a virtual
//! machine with Debian's kernel and with swap.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::harness::{Status, World, assert_has, copy_file, copy_program, on_path, tool};

const INIT: &str = include_str!("kernels/init.sh");
const SOP: &str = include_str!("kernels/limits.yaml");
/// In the order in which they need each other.
const SWAP_MODULES: [&str; 3] = ["crypto/lzo-rle.ko", "mm/zsmalloc.ko", "drivers/block/zram/zram.ko"];
/// The machine is emulated in software.
const PATIENCE: Duration = Duration::from_secs(900);

fn only_entry(folder: &str, prefix: &str) -> PathBuf {
    let entries = fs::read_dir(tool(folder)).unwrap().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .max()
        .unwrap()
}

fn make_initramfs(world: &World) {
    let root = world.path("root");
    for program in [tool("debian/bin/busybox"), on_path("git"), world.binary().into()] {
        copy_program(&program, &root);
    }
    for (number, module) in SWAP_MODULES.iter().enumerate() {
        let source = only_entry("debian/lib/modules", "").join("kernel").join(module);
        copy_file(&source, &root.join(format!("modules/{number}.ko")));
    }
    copy_file(Path::new("/etc/ssl/certs/ca-certificates.crt"), &root.join("etc/ssl/certs/ca-certificates.crt"));
    world.write("root/limits.yaml", SOP);
    world.write("root/init", INIT);
    world.set_mode("root/init", 0o755);
    world.shell("cd root; find . | bin/busybox cpio -o -H newc > ../initramfs").ok();
}

/// Boots, and returns what the guest printed.
fn boot(world: &World, layout: &str) -> String {
    make_initramfs(world);
    let debian = tool("debian");
    let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|folder| debian.join(folder));
    let mut qemu = world.program(debian.join("usr/bin/qemu-system-x86_64").to_str().unwrap());
    qemu.env("LD_LIBRARY_PATH", std::env::join_paths(&libraries).unwrap())
        .env("QEMU_MODULE_DIR", libraries[0].join("qemu"));
    qemu.arg("-L").arg(debian.join("usr/share/qemu")).arg("-L").arg(debian.join("usr/share/seabios"));
    qemu.args("-machine pc -accel tcg -m 1024 -nodefaults -nic none -display none -serial stdio -no-reboot".split(' '));
    qemu.arg("-kernel").arg(only_entry("debian/boot", "vmlinuz")).args(["-initrd", "initramfs", "-append"]);
    qemu.arg(format!("console=ttyS0 quiet loglevel=0 panic=-1 mitigations=off LAYOUT={layout}"));
    world.background(qemu).wait_up_to(PATIENCE).ok()
}

fn limits_hold_on(layout: &str) {
    let world = World::new();
    let printed = boot(&world, layout);
    assert_has(&printed, "swap is on");
    for user in ["root", "user"] {
        let json = printed.lines().find_map(|line| line.strip_prefix(&format!("status for {user}:")));
        let status: Status = serde_json::from_str(json.unwrap_or_default()).unwrap_or_else(|_| panic!("{printed}"));
        let small = status.node("small");
        assert_eq!(small.status, "succeeded", "{printed}");
        assert!((16 << 20..32 << 20).contains(&small.attempts[0].peak_memory_bytes.unwrap()), "{small:?}");
        assert!(small.attempts[0].cpu_seconds.unwrap() > 0.0);
        assert_has(&status.node("large").reason, "out of memory at its limit of 32.0 MiB");
        assert_has(&status.node("many").reason, "limit of 8 processes");
        assert_eq!(status.node("throttled").status, "succeeded", "{printed}");
        assert_has(&printed, &format!("cgroups left by {user}: 0"));
    }
}

#[test]
fn limits_hold_on_cgroup_v2() {
    limits_hold_on("v2");
}

#[test]
fn limits_hold_on_cgroup_v1() {
    limits_hold_on("v1");
}

#[test]
fn limits_hold_on_hybrid_cgroups() {
    limits_hold_on("hybrid");
}
