//! `crew check`: which layers work here, and how to mend the rest. It starts no conversation.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use chrono::Utc;

use super::output::print;
use crate::base::event_loop::block_on;
use crate::base::files::{Depth, Watch, entries};
use crate::base::text::{one_line, visible};
use crate::claude::arguments::Arguments;
use crate::claude::installation::{ClientVersion, Installation};
use crate::claude::launch::{ClaudeSettings, Launch, Teams};
use crate::claude::link::{Door, Folder};
use crate::proof::isolation::{self, Isolation};
use crate::run::hosts::{Host, HostFault, HostLink, SigningIn};
use crate::run::setup::Setup;
use crate::worktree::git::Git;

const UPDATE: &str = "`claude update` gets a newer one";
const FIRST_GH_THAT_ATTACHES: ClientVersion = ClientVersion(2, 99, 0);

enum Diagnosis {
    Works(String),
    /// crew runs, with less.
    Limited(String),
    Broken(String),
}
use Diagnosis::{Broken, Limited, Works};

pub fn run(setup: &Setup) -> Result<u8> {
    // Claude Code is asked afresh, in case it was updated behind a shim.
    let _ = std::fs::remove_file(setup.folders.claude_versions());
    let mut findings = match Installation::find(&setup.folders.claude_versions()) {
        Ok(claude) => layers(setup, &claude),
        Err(error) => vec![("Claude Code", Broken(error.to_string()))],
    };
    findings.extend([("Files", watches(setup)), ("Git", git(setup)), ("Proof", proof()), ("Journal", journal(setup))]);
    findings.push(("Stored", Works(super::storage::what_is_stored(setup))));
    findings.extend([("Detaching", logout()), ("Screenshots", screenshots(setup)), ("GitHub CLI", github_cli())]);
    findings.extend(hosts(setup)?.into_iter().map(|finding| ("Host", finding)));
    findings.extend(setup.faults.iter().map(|fault| ("Settings", Broken(fault.clone()))));
    if setup.faults.is_empty() {
        let file = setup.folders.config_file();
        findings.push((
            "Settings",
            Works(format!("{}{}", if file.exists() { "" } else { "the defaults; change them in " }, file.display())),
        ));
    }
    for (what, finding) in &findings {
        let (word, text) = match finding {
            Works(text) => ("ok", text),
            Limited(text) => ("limited", text),
            Broken(text) => ("broken", text),
        };
        print(&format!("{word:<9}{what:<13}{}", visible(text).replace('\n', &format!("\n{:22}", ""))))?;
    }
    Ok(findings.iter().any(|(_, finding)| matches!(finding, Broken(_))).into())
}

fn layers(setup: &Setup, claude: &Installation) -> Vec<(&'static str, Diagnosis)> {
    let (arguments, path) = (Arguments::default(), claude.path.display());
    let settings = ClaudeSettings::read(&setup.home, &setup.project, &arguments);
    let hooks_off = settings.hooks_turned_off(&arguments);
    let version = match claude.version {
        Some(version) if version >= ClientVersion::OLDEST_TESTED => Works(format!("{version} at {path}")),
        Some(version) => Limited(format!(
            "{version} at {path} is older than {}, the oldest that crew is tested with; {UPDATE}",
            ClientVersion::OLDEST_TESTED
        )),
        None => Limited(format!("{path} doesn't say its version, so crew assumes an old one")),
    };
    let socket = Folder::create(&setup.folders.cache).and_then(|folder| Door::open(&folder.socket()));
    let hooks = match (&hooks_off, socket) {
        (_, Err(error)) => Broken(format!("can't open a socket: {error:#}")),
        (Some(cause), _) => {
            Limited(format!("turned off by {cause}, so no approving, pausing or rules; remove that to have them"))
        }
        (None, Ok(_)) => Works("approvals, pause, rules, and messages to busy agents".into()),
    };
    let without = "messages go by mailbox and hook, and a stop waits for the next tool call";
    let bridge = match hooks_off {
        Some(_) => Limited("off along with the hooks, so messages go by mailbox and agents can't be stopped".into()),
        None if !setup.config.bridge => Limited(format!("off by `bridge = false` in crew's config, so {without}")),
        None if !claude.is_at_least(ClientVersion::FIRST_WITH_MODS) => {
            Limited(format!("needs Claude Code {} or later, so {without}; {UPDATE}", ClientVersion::FIRST_WITH_MODS))
        }
        None => {
            Works("instant stop, messages to anyone, exact cost; the dashboard says so if a policy blocks mods".into())
        }
    };
    let chosen = if setup.config.teams { Teams::Default } else { Teams::Off };
    let teams = match Launch::plan(claude, &arguments, &settings, chosen, &setup.project, |name| env::var(name).ok())
        .teams_are_on
    {
        true => Works("on; --no-teams turns them off".into()),
        false if setup.config.teams => {
            Limited("off by CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS; unset it to have teammates".into())
        }
        false => Limited("off by `teams = false` in crew's config; subagents still show".into()),
    };
    vec![("Claude Code", version), ("Hooks", hooks), ("Bridge", bridge), ("Teams", teams)]
}

fn watches(setup: &Setup) -> Diagnosis {
    let (mut watch, _remote) = Watch::<()>::new();
    watch.want(&setup.home.teams(), Depth::Changes);
    watch.next(false).fault.map_or(Works("tasks, mail and transcripts can be watched".into()), Broken)
}

fn git(setup: &Setup) -> Diagnosis {
    let version = match crate::worktree::git_version::check() {
        Ok(version) => version,
        Err(too_old) => return Broken(too_old.to_string()),
    };
    if let Some(version) = version.as_ref().filter(|_| Git::containing(&setup.project).is_some()) {
        Works(format!("{version}; changes can be reviewed, undone, proved and landed"))
    } else if version.is_some() {
        Limited("this is no git working tree, so only agents' own edits make a pass stale; `git init` makes one".into())
    } else {
        Limited("git is not installed, so only agents' own edits make a pass stale".into())
    }
}

fn proof() -> Diagnosis {
    const COPY: &str = "checks run in a copy of the project, with copies of what it borrows";
    match env::current_exe().map_err(Into::into).and_then(|crew| isolation::on_this_machine(&crew)) {
        Ok(Isolation::Mounted) => Works(format!("{COPY}, mounted over the project's path")),
        Ok(Isolation::CopyAlone(reason)) => Works(format!("{COPY}, and with no mount ({reason})")),
        Err(error) => Limited(format!("{error:#}, so nothing can be proved")),
    }
}

/// All are tried at once, as `crew teams` would reach them.
fn hosts(setup: &Setup) -> Result<Vec<Diagnosis>> {
    let try_out = async |host: Host| match HostLink::open(&host, SigningIn::Unattended).await {
        Ok((_, greeting)) => match greeting.older_side() {
            None => Works(format!("{host}: crew {}", one_line(&greeting.version))),
            Some(fault) => Limited(format!("{host}: crew {} works, but {fault}", one_line(&greeting.version))),
        },
        Err(fault @ HostFault::NotSignedIn(_)) => Limited(format!(
            "{host}: {fault}\n`crew teams` lets you sign in by hand; a key in ssh-agent spares you that"
        )),
        Err(fault) => Broken(format!("{host}: {fault}")),
    };
    block_on(async {
        let tries: Vec<_> = setup.config.hosts.iter().map(|host| tokio::spawn(try_out(host.clone()))).collect();
        let mut findings = Vec::new();
        for tried in tries {
            findings.push(tried.await?);
        }
        Ok(findings)
    })
}

/// systemd can be set to end all of a user's processes when they log out.
fn logout() -> Diagnosis {
    let drop_ins = entries(Path::new("/etc/systemd/logind.conf.d"));
    let files = [PathBuf::from("/etc/systemd/logind.conf")].into_iter().chain(drop_ins);
    let settings: String = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n");
    match settings.lines().filter_map(|line| line.trim().strip_prefix("KillUserProcesses=")).next_back() {
        Some("yes" | "true" | "on" | "1") => Limited(
            "systemd ends a run when you log out (KillUserProcesses); run `loginctl enable-linger` once, and start \
             crew with `systemd-run --scope --user crew`"
                .into(),
        ),
        _ => Works("a run can outlive its terminal".into()),
    }
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// Playwright is only looked for: the project's copy is the project's code, which crew doesn't run unasked.
fn screenshots(setup: &Setup) -> Diagnosis {
    let has_playwright = is_on_path("playwright")
        || setup.project.ancestors().any(|folder| folder.join("node_modules/.bin/playwright").is_file());
    let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let browsers = match env::var_os("PLAYWRIGHT_BROWSERS_PATH") {
        Some(folder) if folder == "0" => setup.project.join("node_modules/playwright-core/.local-browsers"),
        Some(folder) => folder.into(),
        None => {
            let moved = env::var_os("XDG_CACHE_HOME").filter(|_| cfg!(target_os = "linux")).map(PathBuf::from);
            moved.unwrap_or_else(|| etcetera::home_dir().unwrap_or_default().join(cache)).join("ms-playwright")
        }
    };
    let is_chromium =
        |folder: &PathBuf| folder.file_name().unwrap_or_default().to_string_lossy().starts_with("chromium");
    let (lack, mend) = match (has_playwright, entries(&browsers).iter().any(is_chromium)) {
        (true, true) => return Works("QA can take them with Playwright".into()),
        (true, false) => ("Playwright has no browser", "npx playwright install chromium"),
        (false, _) => ("Playwright is not installed", "npm install -D playwright && npx playwright install chromium"),
    };
    let result =
        if is_on_path("chromium") { "QA uses `chromium`, with no saved login" } else { "QA can't pass UI work" };
    Limited(format!("{lack}, so {result}; run `{mend}`"))
}

fn github_cli() -> Diagnosis {
    const WHERE: &str = "https://cli.github.com has the latest";
    let Ok(answer) = Command::new("gh").arg("--version").output() else {
        return Limited(format!("`gh` is not installed, so the workflows can't open a pull request; {WHERE}"));
    };
    match String::from_utf8_lossy(&answer.stdout).strip_prefix("gh version ").and_then(ClientVersion::parse) {
        Some(version) if version >= FIRST_GH_THAT_ATTACHES => {
            Works(format!("{version}; pull requests get their pictures"))
        }
        version => Limited(format!(
            "`gh` is {}, and attaching pictures to a pull request needs {FIRST_GH_THAT_ATTACHES}; {WHERE}",
            version.map_or("of no known version".into(), |version| version.to_string())
        )),
    }
}

fn journal(setup: &Setup) -> Diagnosis {
    let store = setup.store();
    let tried = store.create(&setup.project, Utc::now(), false).map(|file| file.run).and_then(|run| store.remove(&run));
    match tried {
        Err(error) => Limited(format!("{error:#}, so runs are not kept; set XDG_STATE_HOME to a writable folder")),
        Ok(()) if setup.config.runs.keep => Works(format!("runs are kept in {}", setup.folders.state.display())),
        Ok(()) => Works("each run is removed when it ends, by `keep = false`".into()),
    }
}
