//! Network namespaces on a bridge. The bridge is in one that the test's thread has to itself, so nothing
//! here touches the machine's own network.

use std::process::{Child, Command, Stdio};

use nix::sched::{CloneFlags, unshare};

use crate::harness::{World, until};

pub const HUB: &str = "10.9.0.1";

/// The namespace lasts as long as a process that waits for its input to close.
pub struct Host {
    pub address: String,
    cable: String,
    keeper: Child,
}

/// For this thread, and all that it starts from now on.
pub fn become_hub(world: &World) {
    unshare(CloneFlags::CLONE_NEWNET).unwrap();
    let bridge = format!("ip link add hub type bridge; ip address add {HUB}/24 dev hub; ip link set hub up");
    world.shell(&format!("ip link set lo up; {bridge}")).ok();
}

impl Host {
    pub fn new(world: &World, number: u8) -> Self {
        let keeper = world.program("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap();
        let (id, address, cable) = (keeper.id(), format!("10.9.0.{number}"), format!("cable{number}"));
        until("a namespace", || std::fs::read_to_string(format!("/proc/{id}/comm")).unwrap() == "cat\n");
        let inside = format!("ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up");
        let script = format!(
            "ip link add {cable} type veth peer name eth0 netns {id}
            ip link set {cable} master hub up
            nsenter --target {id} --net bash -ec '{inside}'"
        );
        world.shell(&script).ok();
        Self { address, cable, keeper }
    }

    /// `baton` on this host.
    pub fn command(&self, world: &World) -> Command {
        let mut command = world.program("nsenter");
        command.args(["--target", &self.keeper.id().to_string(), "--net", world.binary()]);
        command
    }

    /// All that run here. A runner's launcher is among them for as long as any of its sandboxes lasts.
    pub fn processes(&self) -> Vec<u32> {
        let network_of = |id: &u32| std::fs::read_link(format!("/proc/{id}/ns/net")).ok();
        let ids =
            std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        ids.filter(|id| *id != self.keeper.id() && network_of(id) == network_of(&self.keeper.id())).collect()
    }

    /// While it is cut off its packets vanish, and no connection is closed.
    pub fn set_cut_off(&self, world: &World, is_cut_off: bool) {
        world.shell(&format!("ip link set {} {}", self.cable, if is_cut_off { "nomaster" } else { "master hub" })).ok();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.keeper.wait();
    }
}
