//! The system calls that a sandbox may not make.
//!
//! Most of them would fail anyway, for want of a capability. The filter keeps a node from the kernel
//! code before that check, and from the parts of the kernel that namespaces do not divide.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::error::{Result, Step};

#[rustfmt::skip]
const REFUSED: &[libc::c_long] = &[
    // Mounts, and files by handle
    libc::SYS_mount, libc::SYS_umount2, libc::SYS_pivot_root, libc::SYS_chroot, libc::SYS_open_tree,
    libc::SYS_move_mount, libc::SYS_mount_setattr, libc::SYS_fsopen, libc::SYS_fsconfig, libc::SYS_fsmount,
    libc::SYS_fspick, libc::SYS_open_by_handle_at, libc::SYS_setns,
    // The kernel's keyrings and its log, which have no namespace
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_syslog,
    // Large interfaces that no build needs
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_fanotify_init,
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // Running the machine
    libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module, libc::SYS_kexec_load, libc::SYS_reboot,
    libc::SYS_swapon, libc::SYS_swapoff, libc::SYS_acct, libc::SYS_quotactl, libc::SYS_settimeofday,
    libc::SYS_clock_settime, libc::SYS_vhangup,
];

/// Others include AF_VSOCK, which reaches a virtual machine's host from any network namespace.
const SOCKET_FAMILIES: [libc::c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// `removexattrat`, of Linux 6.13. Calls from 424 on have the same number on every architecture.
const NEWEST_REVIEWED_CALL: u32 = 466;

pub(super) fn compile() -> Result<BpfProgram> {
    Ok([unknown_calls(), refusals().step("compile its seccomp filter")?].concat())
}

pub(super) fn apply(program: &BpfProgram) -> Result<()> {
    seccompiler::apply_filter(program).step("apply its seccomp filter")
}

fn refusals() -> std::result::Result<BpfProgram, BackendError> {
    let argument = |index, operation, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, operation, value);
    let is = |index, value| SeccompRule::new(vec![argument(index, SeccompCmpOp::Eq, value)?]);
    let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();

    // A new user namespace would bring every capability back, and all other namespaces need one.
    let flag = libc::CLONE_NEWUSER as u64;
    let new_user_namespace = SeccompRule::new(vec![argument(0, SeccompCmpOp::MaskedEq(flag), flag)?])?;
    rules.insert(libc::SYS_clone, vec![new_user_namespace.clone()]);
    rules.insert(libc::SYS_unshare, vec![new_user_namespace]);

    let other_family = SOCKET_FAMILIES.iter().map(|&family| argument(0, SeccompCmpOp::Ne, family as u64));
    let other_family = SeccompRule::new(other_family.collect::<std::result::Result<_, _>>()?)?;
    rules.insert(libc::SYS_socket, vec![other_family.clone()]);
    rules.insert(libc::SYS_socketpair, vec![other_family]);

    // Both type into a terminal.
    rules.insert(libc::SYS_ioctl, vec![is(1, libc::TIOCSTI as _)?, is(1, libc::TIOCLINUX as _)?]);

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// Answers ENOSYS, so that programs fall back, to `clone3`, whose flags no filter can read, and to
/// every call that is newer than the list above. That covers the x32 numbers too.
///
/// seccompiler cannot compare a call's number, and gives a filter one answer. Its jumps are
/// relative, so these instructions can stand before its own.
fn unknown_calls() -> BpfProgram {
    let instruction = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    vec![
        instruction(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            0,
            0,
            std::mem::offset_of!(libc::seccomp_data, nr) as u32,
        ),
        instruction(libc::BPF_JMP | libc::BPF_JGT | libc::BPF_K, 1, 0, NEWEST_REVIEWED_CALL),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1, libc::SYS_clone3 as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
