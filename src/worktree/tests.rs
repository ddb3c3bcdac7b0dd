//! Snapshots, diffs, undo and warnings, on a real git working tree.

mod interleavings;
mod no_loss;
mod whose;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use chrono::Utc;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::foresight::add_warnings;
use super::objects::{Objects, Shelf, Standby, read_path};
use super::restore::Restorer;
use super::snapshots::{Interval, Occasion, SnapshotTools, Snapshots};
use super::writers::{PlacedCommand, WriteScope, WritingCall};
use crate::base::files::files_below;
use crate::evidence::WeighedTeam;
use crate::formats::shell::CommandEffects;
use crate::model::{Detail, Event, Fact, Form, Turn, Version, Warning};
use crate::worktree::review::{DiffRow, FileDiff, Lister, Scope, Undo, UndoPlan, UndoTarget, patch, plan};

struct Project {
    root: PathBuf,
    shelf: Shelf,
    restorer: Restorer,
    team: WeighedTeam,
    snapshots: Snapshots,
    standby: Standby,
    _folder: tempfile::TempDir,
}

fn shell(folder: &Path, line: &str) {
    let identity = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"]
        .map(|name| (format!("GIT_{name}"), "test"));
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", line])
        .envs(identity)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

impl Project {
    /// What the first line makes is committed, and what the second does is the user's uncommitted work.
    fn new(committed: &str, uncommitted: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (base, mut team) = (folder.path().canonicalize().unwrap(), WeighedTeam::default());
        shell(
            &base,
            &format!("git init -qb main shop; cd shop; {committed}\ngit add -A; git commit -qm start\n{uncommitted}"),
        );
        let (root, [store, standby]) = (base.join("shop"), ["objects", "standby"].map(|name| Objects(base.join(name))));
        let shelf = Shelf { store: Some(store.clone()), standby: Some(standby.clone()) };
        let (restorer, mut standby) = (Restorer { store, intent: base.join("undo") }, Standby::new(standby));
        team.apply(&Fact::Launched { project: root.clone(), teams: true }.at(Utc::now()));
        let mut tools = SnapshotTools { store: &restorer.store, standby: &mut standby, watch: &mut |_| {} };
        let (snapshots, baseline) = Snapshots::begin(&root, None, &mut tools).unwrap();
        team.apply(&baseline);
        Self { root, shelf, restorer, team, snapshots, standby, _folder: folder }
    }

    fn learn(&mut self, events: Vec<Event>) {
        events.iter().for_each(|event| self.team.apply(event));
        self.team.derive();
    }

    /// Takes in what has changed while these calls ran.
    fn snapshot(&mut self, calls: &[WritingCall], restored: &HashMap<PathBuf, Option<Version>>) {
        let written: Vec<PathBuf> = self.tree().into_keys().chain([PathBuf::new()]).collect();
        self.look_at(&written, &Interval { occasion: Occasion::Call, calls: Some(calls), restored });
    }

    fn look_at(&mut self, written: &[PathBuf], interval: &Interval) {
        let store = self.restorer.store.clone();
        let mut tools = SnapshotTools { store: &store, standby: &mut self.standby, watch: &mut |_| {} };
        let events = self.snapshots.take(written, interval, &mut tools);
        self.learn(events.unwrap());
    }

    fn call(&mut self, agent: &str, scope: WriteScope) -> WritingCall {
        if self.team.agent(&agent.into()).is_none() {
            self.begin_turn(agent);
        }
        let id = uuid::Uuid::new_v4().to_string().as_str().into();
        WritingCall { id, agent: agent.into(), task: None, began: Utc::now(), scope }
    }

    fn command(&mut self, agent: &str, line: &str) -> WritingCall {
        let command = PlacedCommand::new(CommandEffects::of(line).footprint, &self.root);
        command.place();
        self.call(agent, WriteScope::Command(command.into()))
    }

    fn begin_turn(&mut self, agent: &str) {
        for turn in [Turn::Ended, Turn::Began] {
            self.learn(vec![Fact::Turn { agent: agent.into(), turn }.at(Utc::now())]);
        }
        // Files are dated no earlier than the last snapshot.
        self.snapshot(&[], &HashMap::new());
    }

    /// `agents` are names with a space between, or nothing for the user.
    fn does(&mut self, agents: &str, line: &str) -> &mut Self {
        self.does_meanwhile(agents, line, "")
    }

    /// The user runs `meanwhile` before the agents' line has ended.
    fn does_meanwhile(&mut self, agents: &str, line: &str, meanwhile: &str) -> &mut Self {
        let calls: Vec<WritingCall> = agents.split_whitespace().map(|agent| self.command(agent, line)).collect();
        shell(&self.root, &format!("{line}\n{meanwhile}"));
        self.snapshot(&calls, &HashMap::new());
        self
    }

    fn tree(&self) -> BTreeMap<PathBuf, Version> {
        let tops = crate::base::files::entries(&self.root).into_iter().filter(|top| !top.ends_with(".git"));
        let files =
            tops.flat_map(|top| if crate::base::files::is_real_folder(&top) { files_below(&top) } else { vec![top] });
        files.map(|file| (file.strip_prefix(&self.root).unwrap().into(), read_path(&file).unwrap().0)).collect()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap().replace('\n', " ")
    }

    fn plan(&self, undo: &Undo) -> UndoPlan {
        self.try_plan(undo).unwrap()
    }

    fn try_plan(&self, undo: &Undo) -> Result<UndoPlan> {
        Ok(plan(&self.team, &self.shelf, undo)?)
    }

    fn undo(&mut self, undo: &Undo) -> Result<UndoPlan> {
        let plan = self.plan(undo);
        let undone = self.restorer.carry_out(&plan);
        self.learn(undone.events);
        self.snapshot(&[], &plan.files.iter().map(|file| (file.place(), file.change.after.clone())).collect());
        match undone.outcome {
            Err(fault) => bail!("{fault}: {}", plan.conflicts.join("; ")),
            Ok(()) => Ok(plan),
        }
    }

    fn diff(&self, path: &str, scope: &Scope) -> FileDiff {
        FileDiff::of(&self.team, &self.shelf, &self.root.join(path), scope).unwrap()
    }

    /// Each changed line with its author.
    fn blame(&self, path: &str) -> Vec<String> {
        let diff = self.diff(path, &Scope::Everyone);
        let lines = diff.rows.iter().filter_map(DiffRow::line);
        lines
            .filter_map(|line| {
                Some(format!("{}{} {}", line.sign.symbol(), line.text, self.team.cause_in_words(line.author.as_ref()?)))
            })
            .collect()
    }

    fn listed(&self) -> Vec<String> {
        let listing = Lister::default().list(&self.team, &self.shelf, &Scope::Everyone);
        let files = listing.files.iter().flat_map(|file| file.authors.iter().map(move |author| (file, author)));
        files
            .map(|(file, (cause, added, removed))| {
                format!("{} {} +{added} -{removed}", self.team.show_path(&file.path), self.team.cause_in_words(cause))
            })
            .collect()
    }
}

fn work_of(agent: &str) -> Undo {
    UndoTarget::Work { agent: agent.into(), paths: Vec::new() }.into()
}

fn random_from(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(wanted) = std::env::var("CREW_FUZZ_SEEDS") else { return usual };
    let (first, end) = wanted.split_once("..").expect("CREW_FUZZ_SEEDS is a range");
    first.parse().unwrap()..end.parse().unwrap()
}

fn redo() -> Undo {
    UndoTarget::Redo { paths: Vec::new() }.into()
}

fn staying(plan: &UndoPlan) -> Vec<&str> {
    plan.doubts.iter().filter(|doubt| !doubt.is_taken).map(|doubt| doubt.text.as_str()).collect()
}

#[test]
fn the_users_uncommitted_lines_are_theirs_and_come_back() {
    let mut project = Project::new("seq 3 > a; seq 3 > b", "echo mine >> a; echo mine >> b");
    let before = project.tree();
    project.does("dev", "sed -i s/3/three/ a; git checkout -- b");
    assert_eq!([project.blame("a"), project.blame("b")].concat(), ["-3 dev", "+three dev", "-mine dev"]);
    project.undo(&work_of("dev")).unwrap();
    assert_eq!((project.tree(), project.listed()), (before, vec![]));
}

#[test]
fn work_of_the_users_that_is_made_and_destroyed_during_the_run_is_listed() {
    let mut project = Project::new("seq 3 > a", "");
    project.does("", "echo mine >> a").does("dev", "git checkout -- a");
    assert_eq!(project.listed(), ["a dev +0 -1"]);
    project.undo(&work_of("dev")).unwrap();
    assert_eq!(project.read("a"), "1 2 3 mine ");
}

#[test]
fn the_diff_is_the_net_change_whatever_came_between() {
    let mut project = Project::new("seq 3 > a; seq 3 > b", "");
    for edit in ["s/2/x/ a", "s/x/y/ a", "s/y/two/ a", "s/1/x/ b", "s/x/1/ b"] {
        project.does("dev", &format!("sed -i {edit}"));
    }
    project.does("qa", "git stash -q").does("qa", "git stash pop -q");
    assert_eq!(project.listed(), ["a dev +1 -1"]);
    assert!(project.undo(&work_of("qa")).unwrap_err().to_string().contains("nothing of qa's work is left"));
}

#[test]
fn modes_links_binaries_and_folders_come_back_and_a_patch_holds_them_all() {
    let start = r"printf '\0\1' > image; ln -s a link; echo run > tool; chmod +x tool; printf a > a; mkdir d; echo f > d/f; echo x > x";
    let mut project = Project::new(start, r#"echo secret > .env; chmod 600 .env; echo new > 'ö "b'"#);
    let before = project.tree();
    shell(&project.root, "cp -a . ../copy");
    project
        .does("dev", r"git clean -fdq; printf '\0\2' > image; rm link; echo file > link; chmod -x tool; printf b >> a");
    project.does("dev", "rm -r d x; echo d > d; mkdir -p x/y; : > x/y/empty");
    let after = project.tree();

    let paths: Vec<String> = project.team.changes.files().map(|(path, _)| project.team.show_path(path)).collect();
    let patches = paths.iter().flat_map(|path| patch(&project.diff(path, &Scope::Everyone), path).unwrap());
    fs::write(project.root.join("../patch"), patches.collect::<Vec<u8>>()).unwrap();
    shell(&project.root, "cd ../copy; git apply ../patch; diff -r --no-dereference -x .git . ../shop; test ! -x tool");

    project.undo(&work_of("dev")).unwrap();
    assert_eq!((project.tree(), project.root.join("x").is_file()), (before, true));
    project.undo(&redo()).unwrap();
    assert_eq!(project.tree(), after);
}

#[test]
fn a_neighbouring_change_is_no_conflict_and_a_rewrite_is() {
    let mut project = Project::new("seq 4 > a", "");
    project.does("ann", "sed -i s/2/ann/ a; echo new > b").does("bob", "sed -i s/3/bob/ a").does("", "sed -i 1amine a");
    project.undo(&work_of("ann")).unwrap();
    assert_eq!(project.read("a"), "1 mine 2 bob 4 ");
    project.undo(&redo()).unwrap();
    assert_eq!(project.blame("a"), ["-2 ann", "-3 bob", "+mine someone else", "+ann ann", "+bob bob"]);

    let before = project.does("bob", "sed -i s/ann/over/ a").tree();
    assert!(project.undo(&work_of("ann")).unwrap_err().to_string().ends_with("a:3: changed since by bob"));
    assert_eq!(project.tree(), before);
    project.undo(&work_of("bob")).unwrap();
    project.undo(&work_of("ann")).unwrap();
    assert_eq!(project.read("a"), "1 mine 2 3 4 ");
}

#[test]
fn a_hunk_a_file_or_a_turn_can_be_taken_back_alone() {
    let mut project = Project::new("seq 20 > a; echo 1 > b", "");
    project.does("dev", "sed -i 's/^2$/x/; s/^19$/y/' a").begin_turn("dev");
    project.does("dev", "echo 2 >> b; echo c > c");
    project.undo(&Undo::of_hunk(&project.diff("a", &Scope::Everyone), 1)).unwrap();
    assert_eq!(project.blame("a"), ["-2 dev", "+x dev"]);
    project.undo(&Undo::of_file(&project.diff("c", &Scope::Everyone))).unwrap();
    project.undo(&UndoTarget::LastTurn("dev".into()).into()).unwrap();
    assert_eq!(project.listed(), ["a dev +1 -1"]);
}

#[test]
fn two_commands_at_once_are_not_guessed_at_and_git_is_nobody() {
    let mut project = Project::new(
        "seq 3 > a; echo 1 > b",
        "git checkout -qb other; echo 2 > b; git commit -qam two; git checkout -q main",
    );
    project
        .does("ann bob", "echo both >> a")
        .does("ann", "git checkout -q other")
        .does("bob", "echo c > c; git add c; git commit -qm c");
    assert_eq!(project.listed(), ["a can't tell: ann or bob +1 -0", "c bob +1 -0", "b a checkout or pull +1 -1"]);
    assert_eq!(staying(&project.undo(&work_of("bob")).unwrap()), ["a: ann or bob changed it"]);
    assert_eq!(project.listed(), ["a can't tell: ann or bob +1 -0", "b a checkout or pull +1 -1"]);
}

#[test]
fn nested_repositories_count_and_ignored_files_are_named() {
    let nested = "git init -q lib; (cd lib; seq 2 > a; echo out > .gitignore; git add -A; git commit -qm lib)";
    let mut project = Project::new(&format!("echo .env > .gitignore; {nested}"), "echo key > .env");
    project.does("dev", "echo 3 >> lib/a; echo x > lib/out; echo lost > .env");
    assert_eq!(project.listed(), ["lib/a dev +1 -0"]);
    assert_eq!(project.undo(&work_of("dev")).unwrap().left_out, [".env: git ignores it", "lib/out: git ignores it"]);
    assert_eq!((project.read("lib/a"), super::tree::changes_since(&project.team)), ("1 2 ".into(), vec![]));
    shell(&project.root, "chmod +x lib/a");
    assert_eq!(super::tree::changes_since(&project.team).len(), 1);
}

#[test]
fn a_file_that_only_comes_to_light_is_not_the_agents_to_delete() {
    let mut project = Project::new("echo notes > .gitignore", "echo mine > notes");
    let calls = [project.command("dev", ": > .gitignore")];
    shell(&project.root, ": > .gitignore");
    let interval = Interval { occasion: Occasion::Call, calls: Some(&calls), restored: &HashMap::new() };
    project.look_at(&[".gitignore".into()], &interval);
    assert_eq!(project.listed(), [".gitignore dev +0 -1", "notes someone else +1 -0"]);
}

#[test]
fn neither_a_log_nor_the_users_own_files_reach_the_store() {
    let mut project = Project::new("echo 1 > a", "");
    project.does("", "echo SECRET > .env");
    for line in 0..30 {
        let agent = if line > 5 && line % 2 == 0 { "dev" } else { "" };
        project.does_meanwhile(agent, "env true", &format!("echo {line} >> server.out"));
    }
    let log = project.team.changes.file(&project.root.join("server.out")).unwrap();
    assert_eq!((log.on_disk.len(), project.restorer.store.0.exists()), (4, false));
    assert_eq!(
        (project.listed(), super::tree::changes_since(&project.team)),
        (vec![".env someone else +1 -0".into()], vec![])
    );
}

#[test]
fn a_change_after_the_preview_is_never_overwritten() {
    let mut project = Project::new("echo 1 > a; echo 1 > b", "");
    let plan = project.does("dev", "echo 2 > a; echo 2 > b").plan(&work_of("dev"));
    shell(&project.root, "echo mine > b");
    let refusal = project.restorer.carry_out(&plan).outcome.unwrap_err();
    assert_eq!(refusal.to_string(), "nothing was changed: b has changed since the preview");
    assert_eq!([project.read("a"), project.read("b")], ["2 ", "mine "]);
}

#[test]
fn an_undo_that_was_cut_off_can_be_taken_back() {
    let mut project = Project::new("echo 1 > a; echo 1 > b", "");
    let before = project.does("dev", "echo 2 > a; echo 2 > b").tree();
    project.restorer.carry_out(&project.plan(&work_of("dev")));
    // As if crew had been killed while it wrote the second file, and before the journal heard of either.
    shell(&project.root, "echo 2 > b; echo 1 > .crew-undo");
    project.learn(project.restorer.recover(&project.team));
    project.restorer.carry_out(&project.plan(&redo()));
    assert_eq!(project.tree(), before);
}

#[test]
fn a_warning_names_the_work_that_is_lost_with_a_worktree_or_to_find() {
    let project = Project::new(
        "mkdir src; echo a > src/a.py; echo trees > .gitignore",
        "git worktree add -q trees/ann; echo b >> trees/ann/src/a.py; echo c > src/c.py; echo d > src/d.txt",
    );
    for (command, lost) in [
        ("git worktree remove --force trees/ann", &["trees/ann/src/a.py"][..]),
        ("rm -rf trees/ann", &["trees/ann/src/a.py"]),
        ("git worktree remove trees/ann", &[]),
        ("find . -name '*.py' -delete", &["src/c.py"]),
        ("find src -delete", &["src/c.py", "src/d.txt"]),
        ("find . -name '*.pyc' -exec rm -f {} +", &[]),
        ("find . -name '*.py' -mtime +30 -delete", &[]),
    ] {
        let mut detail = Detail::new(Form::Command, String::new(), command.into());
        add_warnings(&mut detail, &crate::formats::shell::CommandEffects::of(command), &project.root);
        let files: Vec<_> = lost.iter().map(|file| project.root.join(file)).collect();
        let expected = if files.is_empty() { vec![] } else { vec![Warning::Discards(files)] };
        assert_eq!(detail.warnings, expected, "{command}");
    }
}
