//! A user, two agents and git at random, with undos and redos in between. No line of the user's or a colleague's is lost.
//!
//! Every line that anyone writes is unique, and begins with its author's name.

use std::collections::BTreeSet;
use std::fs;

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::{Project, random_from, redo, seeds, work_of};
use crate::worktree::review::{Undo, UndoTarget};

const START: &str = "for f in a b c; do seq -f \"start-$f-%g\" 12 > $f; done; echo ignored > .gitignore";
const UNCOMMITTED: &str = "git branch up; git worktree add -q ../colleague up; mkdir ignored; echo user-0 >> a";

struct Game {
    project: Project,
    random: TestRng,
    step: u32,
    /// Each command so far, for when it fails.
    story: Vec<String>,
}

impl Game {
    fn lines(&self) -> BTreeSet<String> {
        let texts =
            self.project.tree().into_keys().map(|file| fs::read_to_string(self.project.root.join(file)).unwrap());
        texts.flat_map(|text| text.lines().map(String::from).collect::<Vec<_>>()).collect()
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())].clone()
    }

    fn some_file(&mut self) -> String {
        let files = self.project.tree().into_keys().map(|file| file.display().to_string());
        let files: Vec<String> = files.filter(|file| !file.contains("ignore")).chain(["a".into()]).collect();
        self.one_of(&files)
    }

    fn edit(&mut self, by: &str, file: &str) -> String {
        let (step, line) = (self.step, self.random.random_range(1..12));
        self.one_of(&[
            format!("echo {by}-{step} >> {file}"),
            format!("sed -i '{line}i {by}-{step}' {file}"),
            format!("sed -i '{line}c {by}-{step}' {file}"),
            format!("sed -i {line}d {file}"),
            format!("echo {by}-{step} > {by}{step}"),
        ])
    }

    fn git(&mut self) -> &'static str {
        self.one_of(&[
            "git add -A; git commit -qm work",
            "git commit -qam work; git rebase -q up || git rebase --abort",
            "git commit -qam work; git merge --no-edit up",
            "git stash -q && git merge --no-edit up; git stash pop",
            "git stash -q",
            "git stash pop",
            "git reset -q --hard up",
            "git checkout -q -- .",
            "git clean -fdq",
        ])
    }

    fn play(&mut self) {
        self.step += 1;
        let (step, agent, file) = (self.step, self.one_of(&["ann", "bob"]), self.some_file());
        let (by, line, meanwhile) = match self.random.random_range(0..12) {
            0..2 => ("", self.edit("user", &file), String::new()),
            2..5 => (agent, self.edit(agent, &file), String::new()),
            5..7 => {
                // Two writes of one file are told apart by their times, which another test is about.
                let other = Some(self.some_file()).filter(|other| *other != file).unwrap_or(format!("user{step}"));
                (agent, self.edit(agent, &file) + "; cksum /dev/null", self.edit("user", &other))
            }
            7 => (agent, self.one_of(&[format!("rm {file}"), format!("mv {file} moved{step}")]), String::new()),
            8 => {
                self.project.does("", &format!("echo user-{step} > ignored/{step}"));
                (agent, format!("mv ignored/{step} in{step}"), String::new())
            }
            _ => {
                let (theirs, shared) = (format!("theirs{step}"), self.one_of(&["a", "b", "c"]));
                let edits = format!("{}; echo colleague-new-{step} > {theirs}", self.edit("colleague", shared));
                self.project.does("", &format!("cd ../colleague; {edits}; git add -A; git commit -qm theirs"));
                self.story.push(format!("colleague: {edits}"));
                (self.one_of(&["", agent, agent]), self.git().into(), String::new())
            }
        };
        self.story.push(format!("{by}: {line} | meanwhile: {meanwhile}"));
        self.project.does_meanwhile(by, &format!("set +e; {line}"), &format!("{meanwhile}\n:"));
    }

    /// Says whether it was carried out.
    fn undo(&mut self, undo: &Undo) -> bool {
        let before = self.project.tree();
        self.story.push(format!("{:?}", undo.of));
        let is_done = self.project.undo(undo).is_ok();
        assert!(is_done || self.project.tree() == before, "a refusal changed something: {:#?}", self.story);
        is_done
    }

    fn assert_has(&self, lines: &BTreeSet<String>, is_wanted: impl Fn(&str) -> bool) {
        let lost: Vec<_> = lines.difference(&self.lines()).filter(|line| is_wanted(line)).cloned().collect();
        assert!(lost.is_empty(), "{lost:?} are lost after {:#?}", self.story);
    }
}

fn is_no_agents(line: &str) -> bool {
    line.starts_with("user") || line.starts_with("colleague")
}

/// Returns how many undos were carried out.
fn play(seed: u64) -> usize {
    let (project, story) = (Project::new(START, UNCOMMITTED), vec![format!("seed {seed}")]);
    let (mut game, mut undos) = (Game { project, random: random_from(seed), step: 0, story }, 0);
    for _ in 0..3 {
        (0..game.random.random_range(2..7)).for_each(|_| game.play());
        let (before, agent) = (game.lines(), game.one_of(&["ann", "bob"]));
        let undo = game.one_of(&[work_of(agent), UndoTarget::LastTurn(agent.into()).into()]);
        if !game.undo(&undo) {
            continue;
        }
        undos += 1;
        game.assert_has(&before, is_no_agents);
        let removed: BTreeSet<String> = before.difference(&game.lines()).cloned().collect();
        if game.random.random_bool(0.5) {
            let after_undo = game.lines();
            (0..game.random.random_range(0..3)).for_each(|_| game.play());
            let newer: BTreeSet<String> = game.lines().difference(&after_undo).cloned().collect();
            if game.project.try_plan(&redo()).is_ok() {
                game.undo(&redo());
            }
            game.assert_has(&removed, |_| true);
            game.assert_has(&newer, is_no_agents);
        }
    }
    undos
}

#[test]
fn no_undo_loses_a_line_of_the_users_and_a_redo_brings_back_all_that_one_removed() {
    let seeds = seeds(0..12);
    let undos: usize = seeds.clone().map(play).sum();
    assert!(undos > seeds.count(), "only {undos} undos were carried out");
}
