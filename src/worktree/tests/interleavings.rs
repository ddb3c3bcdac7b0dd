//! Random edits by the user and three agents, beside a model that knows what each of them did.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::{Project, random_from, redo, seeds, work_of};
use crate::worktree::writers::WriteScope;

/// The user has no name.
const PEOPLE: [&str; 4] = ["", "ann", "bob", "cat"];

/// Its text is its own, so the model need not guess which line an edit meant.
struct ModelLine {
    /// Where it stands among all lines. One that replaces another takes its place.
    place: f64,
    text: String,
    added_by: Option<&'static str>,
    removed_by: Option<&'static str>,
}

#[derive(Default)]
struct ModelFile {
    lines: Vec<ModelLine>,
    made_by: Option<&'static str>,
    deleted_by: Option<&'static str>,
    /// Who last made it executable. Nobody takes that back.
    executable_by: Option<&'static str>,
}

impl ModelFile {
    /// Its text and whether it is executable, had `absent` done nothing.
    fn without(&self, absent: Option<&str>) -> Option<(String, bool)> {
        let (was_done, was_not_theirs) =
            (|by: Option<&str>| by.is_some() && by != absent, |by: Option<&str>| by.is_none() || by != absent);
        let mut lines: Vec<&ModelLine> =
            self.lines.iter().filter(|line| was_not_theirs(line.added_by) && !was_done(line.removed_by)).collect();
        lines.sort_by(|one, other| one.place.total_cmp(&other.place));
        let text = lines.iter().map(|line| format!("{}\n", line.text)).collect();
        (was_not_theirs(self.made_by) && !was_done(self.deleted_by)).then_some((text, was_done(self.executable_by)))
    }

    fn edit(&mut self, by: &'static str, text: String, random: &mut TestRng) {
        let mut there: Vec<&mut ModelLine> = self.lines.iter_mut().filter(|line| line.removed_by.is_none()).collect();
        there.sort_by(|one, other| one.place.total_cmp(&other.place));
        let nth: usize = random.random_range(0..=there.len());
        let place: f64 = match random.random_range(0..20) {
            0 => return self.deleted_by = Some(by),
            1 if self.executable_by.is_none() => return self.executable_by = Some(by),
            2..6 if nth < there.len() => return there[nth].removed_by = Some(by),
            6..13 if nth < there.len() => {
                there[nth].removed_by = Some(by);
                there[nth].place
            }
            _ => {
                let above = nth.checked_sub(1).map_or(0.0, |above| there[above].place);
                random.random_range(above..there.get(nth).map_or(100.0, |below| below.place))
            }
        };
        self.lines.push(ModelLine { place, text, added_by: Some(by), removed_by: None });
    }
}

fn numbered(count: u32, by: Option<&'static str>) -> ModelFile {
    let line = |nth: u32| ModelLine { place: f64::from(nth), text: nth.to_string(), added_by: by, removed_by: None };
    ModelFile { lines: (1..=count).map(line).collect(), made_by: by, ..ModelFile::default() }
}

/// Says whether the undo was carried out.
fn holds_for(seed: u64) -> bool {
    let mut random = random_from(seed);
    let mut project = Project::new("seq 12 > a; seq 9 > b", "seq 12 > b");
    let mut files = BTreeMap::from([("a".to_owned(), numbered(12, None)), ("b".to_owned(), numbered(12, None))]);
    PEOPLE[1..].iter().for_each(|agent| project.begin_turn(agent));
    for step in 0..random.random_range(4..16) {
        let by = PEOPLE[random.random_range(0..PEOPLE.len())];
        let names: Vec<String> =
            files.iter().filter(|(_, file)| file.deleted_by.is_none()).map(|(name, _)| name.clone()).collect();
        let name = if names.is_empty() || random.random_range(0..8) == 0 {
            format!("new{step}")
        } else {
            names[random.random_range(0..names.len())].clone()
        };
        let file = files
            .entry(name.clone())
            .and_modify(|file| file.edit(by, format!("{by} {step}"), &mut random))
            .or_insert_with(|| numbered(3, Some(by)));
        match (file.without(None), project.root.join(&name)) {
            (None, path) => fs::remove_file(path).unwrap(),
            (Some((text, is_executable)), path) => {
                fs::write(&path, text).unwrap();
                fs::set_permissions(path, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 })).unwrap();
            }
        }
        let edit = (!by.is_empty()).then(|| project.call(by, WriteScope::File(project.root.join(&name))));
        project.snapshot(edit.as_slice(), &HashMap::new());
    }

    let (before, agent) = (project.tree(), PEOPLE[random.random_range(1..PEOPLE.len())]);
    if project.undo(&work_of(agent)).is_err() {
        assert_eq!(project.tree(), before, "seed {seed}: a refusal changed something");
        return false;
    }
    let found = project.tree().into_keys().map(|name| {
        let path = project.root.join(&name);
        (
            name.display().to_string(),
            (fs::read_to_string(&path).unwrap(), path.metadata().unwrap().permissions().mode() & 0o100 != 0),
        )
    });
    let expected = files.iter().filter_map(|(name, file)| Some((name.clone(), file.without(Some(agent))?)));
    assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "seed {seed}, without {agent}");
    project.undo(&redo()).unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}"));
    assert_eq!(project.tree(), before, "seed {seed}: redo");
    true
}

#[test]
fn an_undo_gives_the_tree_without_that_agents_changes_or_changes_nothing() {
    let seeds = seeds(0..120);
    let carried_out = seeds.clone().filter(|seed| holds_for(*seed)).count();
    assert!(carried_out * 2 > seeds.count(), "only {carried_out} were carried out");
}
