//! The pinned npm packages, installed under `target/` on first use, and the network that they may not reach.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const CURRENT: &str = "2.1.358";
pub const OLDEST: &str = "2.1.69";

/// The folder that holds the package's programs.
pub fn installed(package: &str, version: &str) -> PathBuf {
    let root =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{version}", package.rsplit('/').next().unwrap()));
    fs::create_dir_all(&root).unwrap();
    let lock = File::create(root.join("lock")).unwrap();
    lock.lock().unwrap();
    if !root.join("installed").exists() {
        let npm = Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", "--prefix"])
            .arg(&root)
            .arg(format!("{package}@{version}"))
            .output();
        let npm =
            npm.expect("these tests need npm: install Node.js 18 or later, from nodejs.org or your package manager");
        assert!(
            npm.status.success(),
            "npm could not install {package}@{version}:\n{}",
            String::from_utf8_lossy(&npm.stderr)
        );
        File::create(root.join("installed")).unwrap();
    }
    root.join("node_modules/.bin")
}

/// A program on this machine's PATH.
pub fn on_path(program: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(program))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("these tests need {program}: install it with your package manager"))
}

/// Moves this thread, and all that it starts, to a network with only loopback. That takes root; without, it does nothing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "neither the standard library nor rustix has a safe way to make a network namespace")]
pub fn leave_only_loopback() {
    use std::os::fd::AsRawFd;
    // SAFETY: a new network namespace invalidates no memory or descriptor, and the request outlives the ioctl.
    unsafe {
        if libc::unshare(libc::CLONE_NEWNET) == 0 {
            let mut request: libc::ifreq = std::mem::zeroed();
            (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
            request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
            let socket = std::os::unix::net::UnixDatagram::unbound().unwrap();
            assert_eq!(
                libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request),
                0,
                "can't bring loopback up"
            );
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn leave_only_loopback() {}
