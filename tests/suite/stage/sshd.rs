//! A real sshd on loopback, with temporary keys, that makes one stage another machine to a second.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{CREW, Stage, clients, wait_for};

/// Prints a banner, as a start-up file can. With a file `down` in the home folder, the machine is out of reach.
const AT_LOGIN: &str = r#"[ -e "$HOME/down" ] && { echo "No route to host" >&2; exit 255; }
echo $PPID > "$HOME/session"
printf 'Welcome\n{"said":"nothing"}\nto this machine'
exec sh -c "$SSH_ORIGINAL_COMMAND""#;

pub struct Sshd {
    process: Child,
    port: u16,
    home: PathBuf,
}

fn program() -> PathBuf {
    let found = ["/usr/sbin/sshd", "/usr/bin/sshd"].into_iter().map(PathBuf::from).find(|path| path.is_file());
    found.expect("these tests need sshd: install OpenSSH's server, or use tests/run, which leaves them out")
}

fn make_key(file: &Path, passphrase: &str) {
    let made =
        Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f"]).arg(file).status();
    assert!(made.unwrap().success());
}

impl Sshd {
    /// Only a login shell finds crew on `machine`. Start it after the thread's last stage, which decides the network.
    pub fn start(machine: &Stage, passphrase: &str) -> Self {
        let (home, port) =
            (machine.home.clone(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        make_key(&home.join("host_key"), "");
        make_key(&home.join("key"), passphrase);
        fs::create_dir(home.join("tools")).unwrap();
        std::os::unix::fs::symlink(CREW, home.join("tools/crew")).unwrap();
        let exports = machine.environment.iter().filter(|(name, _)| **name != "TERM");
        let exports: String = exports.map(|(name, value)| format!("export {name}='{}'\n", value.display())).collect();
        machine.write_home(".profile", &format!("{exports}PATH=$HOME/tools:$PATH\necho 'You have mail.'\n"));
        machine.write_home("at_login", AT_LOGIN);
        let (folder, path) = (home.display(), machine.environment["PATH"].display());
        machine.write_home(
            "sshd_config",
            &format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/key.pub\n\
                 PidFile none\nMaxStartups 100\nStrictModes no\nUsePAM no\nPermitUserRC no\nAuthenticationMethods publickey\n\
                 SetEnv HOME={folder} SHELL=/bin/sh PATH={path}\nForceCommand exec sh {folder}/at_login\n"
            ),
        );
        if rustix::process::geteuid().is_root() {
            // The system's own service would have made it.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let mut sshd = Command::new(program());
        sshd.args(["-D", "-f"]).arg(home.join("sshd_config")).arg("-E").arg(home.join("sshd.log"));
        let sshd = Self { process: sshd.env_clear().stdin(Stdio::null()).spawn().unwrap(), port, home };
        wait_for("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        sshd
    }

    /// Lets `ssh NAME` on that stage reach this.
    pub fn introduce(&self, stage: &Stage, name: &str) {
        let host_key = fs::read_to_string(self.home.join("host_key.pub")).unwrap();
        stage.write_home(&format!("known_{name}"), &format!("[127.0.0.1]:{} {host_key}", self.port));
        let (key, known) = (self.home.join("key"), stage.home.join(format!("known_{name}")));
        let settings = format!("IdentityFile {}\nUserKnownHostsFile {}\n", key.display(), known.display());
        stage.add_host(name, self.port, &settings);
    }

    /// Ends the latest connection, and turns others away until [`Self::come_back`].
    pub fn go_away(&self) {
        fs::write(self.home.join("down"), "").unwrap();
        let session = fs::read_to_string(self.home.join("session")).unwrap().trim().parse().unwrap();
        kill_process(Pid::from_raw(session).unwrap(), Signal::KILL).unwrap();
    }

    pub fn come_back(&self) {
        fs::remove_file(self.home.join("down")).unwrap();
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Stage {
    /// ssh would read the real user's settings and keys whatever HOME says, so it is given a file of the stage's.
    fn add_host(&self, name: &str, port: u16, settings: &str) {
        let file = self.home.join("ssh_config");
        let others = fs::read_to_string(&file).unwrap_or_default();
        let own =
            format!("Host {name}\nHostName 127.0.0.1\nPort {port}\nIdentitiesOnly yes\nIdentityAgent none\n{settings}");
        fs::write(&file, others + &own).unwrap();
        self.install("ssh", &format!("exec {} -F {} \"$@\"", clients::on_path("ssh").display(), file.display()));
    }

    /// A host that takes the connection and never says a word, for as long as the result is kept.
    pub fn add_hanging_host(&self, name: &str) -> TcpListener {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        self.add_host(name, listener.local_addr().unwrap().port(), "IdentityFile none\nUserKnownHostsFile none\n");
        listener
    }
}
