//! Confinement by namespaces: a view of the files in which all else is read-only or covered.
#![expect(unsafe_code, reason = "system calls that have no safe wrapper")]

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, FileType, fstat};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    mount_remount, move_mount, open_tree,
};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::{DEVICES, Rules};
use crate::policy::layout::{Layout, Level};
use crate::process::keeper::{exit_after, fork};

/// Mounted over each hidden file.
const EMPTY_FILE: &str = "/dev/.empty";

/// The mounts that give `layout`. A mount point cannot be renamed, which fixes the anchors.
pub fn plan(layout: &Layout) -> Rules {
    let anchors = layout.anchors().into_iter().map(|anchor| (anchor, Level::Write));
    let mounts: BTreeMap<_, _> = anchors.chain(layout.rules()).collect();
    mounts.into_iter().map(|(path, level)| (path.into(), level)).collect()
}

/// Makes this keeper the first process of new namespaces. When it ends, the kernel ends the rest.
pub fn enter() -> io::Result<()> {
    let kinds = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    // Root does without a user namespace, in which it could not touch other users' files.
    if unshare(kinds).is_err() {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        unshare(kinds | UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    if fork()?.is_some() {
        exit_after(|| Ok(()));
    }
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let plain = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", plain | MountFlags::NODEV, None)?;

    let devices = DEVICES.map(|device| (device, clone_tree(Path::new(device))));
    mount("tmpfs", "/dev", "tmpfs", plain, c"mode=755")?;
    File::create(EMPTY_FILE)?;
    for (device, tree) in devices {
        if let Ok(tree) = tree {
            File::create(device)?;
            attach(&tree, Path::new(device))?;
        }
    }
    fs::create_dir("/dev/pts")?;
    mount("devpts", "/dev/pts", "devpts", plain, c"newinstance,ptmxmode=0666")?;
    fs::create_dir("/dev/shm")?;
    mount("tmpfs", "/dev/shm", "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?;
    symlink("pts/ptmx", "/dev/ptmx")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    for (number, name) in ["/dev/stdin", "/dev/stdout", "/dev/stderr"].into_iter().enumerate() {
        symlink(format!("/proc/self/fd/{number}"), name)?;
    }
    Ok(())
}

/// Moves to a network that has a loopback and nothing else.
pub fn leave_network() -> io::Result<()> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`, and the call reads no more than one.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Makes everything read-only, then mounts `rules` in order. Paths that are not there are skipped.
pub fn mount_all(rules: &Rules) -> io::Result<()> {
    unshare(UnshareFlags::NEWNS)?;
    // Copied first, while they are still writable and in view.
    let mut trees = Vec::new();
    for (path, level) in rules {
        match clone_tree(Path::new(path)) {
            Ok(tree) => trees.push((Path::new(path), *level, tree)),
            Err(_) if fs::metadata(path).is_err() => {}
            Err(error) => return Err(error),
        }
    }
    // A mount on top of the root would not be seen, so a writable root is left as it is.
    let everything = trees.first().is_some_and(|(path, ..)| path.parent().is_none());
    for top in if everything { &["/proc", "/sys"][..] } else { &["/"] } {
        make_read_only(&open_tree(CWD, *top, OpenTreeFlags::OPEN_TREE_CLOEXEC)?)?;
    }
    let mut covers: Vec<&Path> = Vec::new();
    for (path, level, tree) in trees.into_iter().skip(everything.into()) {
        let is_folder = FileType::from_raw_mode(fstat(&tree)?.st_mode).is_dir();
        if covers.iter().any(|cover| path.starts_with(cover)) && !path.exists() {
            fs::create_dir_all(if is_folder { path } else { path.parent().unwrap_or(path) })?;
            if !is_folder {
                File::create(path)?;
            }
        }
        let mounted = match level {
            Level::Write => attach(&tree, path),
            Level::Read => make_read_only(&tree).and_then(|()| attach(&tree, path)),
            Level::Hidden if is_folder => {
                covers.push(path);
                mount("tmpfs", path, "tmpfs", MountFlags::empty(), c"mode=700").map_err(Into::into)
            }
            Level::Hidden => {
                let empty = clone_tree(Path::new(EMPTY_FILE))?;
                make_read_only(&empty).and_then(|()| attach(&empty, path))
            }
        };
        // Folders in `/tmp` come and go at any moment.
        if let Err(error) = mounted
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(io::Error::other(format!("{}: {error}", path.display())));
        }
    }
    for cover in covers.into_iter().filter(|cover| cover.exists()) {
        mount_remount(cover, MountFlags::RDONLY | MountFlags::BIND, "")?;
    }
    std::env::set_current_dir("/")
}

fn unshare(kinds: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsafe, and that is never among `kinds`.
    Ok(unsafe { unshare_unsafe(kinds) }?)
}

/// A detached copy of the mounts at and below `path`.
fn clone_tree(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(open_tree(
        CWD,
        path,
        flags | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW,
    )?)
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn make_read_only(tree: &OwnedFd) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the path is a C string, and `change` is as large as the call is told.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
