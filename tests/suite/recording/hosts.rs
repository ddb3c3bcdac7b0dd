//! The picture of `crew teams` with two hosts, through a real ssh.

use std::fs;
use std::path::Path;

use super::screen_at;
use crate::stage::rows::command_hook;
use crate::stage::sshd::Sshd;
use crate::stage::{CREW, Stage, picture};

const SIZE: (u16, u16) = (120, 18);

#[test]
#[ignore = "rewrites screenshots/"]
fn screenshots() {
    let [mut near, build, laptop] = ["shop", "api", "web"].map(Stage::without_claude);
    near.terminal.size = SIZE;
    let _servers = [(&build, "build"), (&laptop, "laptop")].map(|(far, name)| {
        let sshd = Sshd::start(far, "");
        sshd.introduce(&near, name);
        sshd
    });
    let [_here, (_, there), _third] = [&near, &build, &laptop].map(Stage::start_stand_in_detached);
    for goal in ["Add pagination to /orders", "Reject negative weights"] {
        build.crew_says(&["backlog", "add", goal]);
    }
    let mut request = there.start_hook(&command_hook("PermissionRequest", "dev", "1", "npm run migrate"));

    let teams = near.open(CREW, &["teams", "--host", "build", "--host", "laptop"]);
    teams.see("laptop:web").see("Reject negative").see("1 needs you");
    let png = picture::of_screen(&screen_at(&teams, SIZE), picture::DARK);
    fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots/hosts.png"), png).unwrap();
    request.kill().unwrap();
    request.wait().unwrap();
}
