//! An undo takes what is surely the agent's, and all of that.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use chrono::{TimeDelta, Utc};

use super::{Project, redo, shell, staying, work_of};
use crate::model::Fact;
use crate::worktree::cut_off::changes_after_end;
use crate::worktree::review::{Scope, Undo, UndoTarget, patch};
use crate::worktree::snapshots::{Interval, Occasion};
use crate::worktree::tree::{changed_at, changes_since};

/// Stands for a test run: a program that crew doesn't know, during which others have time to write.
const TESTS: &str = "cksum /dev/null";

fn named(project: &Project, agent: &str, file: &str) -> Undo {
    UndoTarget::Work { agent: agent.into(), paths: vec![project.root.join(file)] }.into()
}

/// Waits until the file system's clock shows that whatever is written next is a write of its own.
fn let_a_moment_pass(project: &Project) {
    let (clock, until) = (project.root.join("../clock"), Utc::now() + TimeDelta::milliseconds(40));
    while fs::write(&clock, "tick").is_ok() && changed_at(&clock.metadata().unwrap()) < until {
        std::thread::yield_now();
    }
}

#[test]
fn a_plain_shell_edit_goes_in_one_step_and_what_the_user_saved_meanwhile_stays() {
    let start = "mkdir src; echo 'x = 1' > src/a.py; echo 'y = 1' > src/b.py; echo 1 > c.txt; echo 1 > mine.md";
    let mut project = Project::new(start, "echo 2 >> c.txt; echo new > notes.txt");
    for line in [
        "sed -i s/1/2/ src/a.py",
        "sed -i.bak -e s/1/2/ src/*.py",
        "cd src && perl -pi -e 's/1/2/' a.py b.py",
        "mkdir -p x/y && cat > x/y/new.json <<'END'\n{}\nEND\n:",
        "for f in src/a.py c.txt; do echo more >> \"$f\"; done",
        "sort -r c.txt > c.tmp && mv c.tmp c.txt",
        "seq 3 | tee out.txt",
        "mv src lib",
        "mv notes.txt c.txt src",
        "cp -r src copy",
        "rm -rf src notes.txt",
        "chmod +x src/a.py; ln -s c.txt link; touch empty",
        "git checkout -- c.txt",
        "git clean -fdq",
        "perl -e 'open(F, \">\", \"c.txt\"); syswrite(F, 3)'",
        "git apply <<'END'\n--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\nEND\n:",
        "git mv c.txt d.txt",
    ] {
        let before = project.tree();
        project.does_meanwhile("dev", &format!("({line}); {TESTS}"), "echo mine >> mine.md; echo mine > design.md");
        let plan = project.undo(&work_of("dev")).unwrap_or_else(|refusal| panic!("{line}: {refusal}"));
        let listed = ["design.md: dev or someone else changed it", "mine.md: dev or someone else changed it"];
        assert_eq!((staying(&plan), project.read("mine.md")), (listed.into(), "1 mine ".into()), "{line}");
        for file in ["design.md", "mine.md"] {
            project.undo(&named(&project, "dev", file)).unwrap();
        }
        assert_eq!(project.tree(), before, "{line}");
        assert!(!project.root.join("x").exists() && !project.root.join("lib").exists(), "{line}");
    }
}

#[test]
fn a_line_that_ends_at_once_accounts_for_files_that_it_only_finds() {
    let mut project = Project::new("mkdir src; echo 1 > src/a.py; echo 1 > src/b.py", "echo 2 >> src/a.py");
    for line in [
        "find . -name '*.py' -exec sed -i s/1/3/ {} +",
        "grep -rl 1 src | xargs sed -i s/1/3/",
        "for f in src/*.py; do mv \"$f\" \"${f%.py}.txt\"; done",
        "find src -name 'a.*' -delete",
        "git reset -q --hard",
        "git stash -q",
    ] {
        let before = project.tree();
        let plan =
            project.does("dev", line).undo(&work_of("dev")).unwrap_or_else(|refusal| panic!("{line}: {refusal}"));
        assert_eq!((project.tree(), plan.doubts), (before, vec![]), "{line}");
    }
    project.does("dev", &format!("grep -rl 1 src | xargs sed -i s/1/3/; {TESTS}"));
    assert_eq!(staying(&project.plan(&work_of("dev"))).len(), 2);
}

#[test]
fn a_formatter_accounts_for_a_new_layout_and_for_nothing_else() {
    let start = "echo 'f(a,b)' > a.py; echo 'g(c)' > b.py; echo \"sed -i 's/,/, /' a.py\" > fmt; chmod +x fmt";
    let mut project = Project::new(start, "");
    let plan = project.does_meanwhile("dev", "./fmt", "echo 'g(d)' > b.py").undo(&work_of("dev")).unwrap();
    assert_eq!([project.read("a.py"), project.read("b.py")], ["f(a,b) ", "g(d) "]);
    assert_eq!(staying(&plan), ["b.py: dev or someone else changed it"]);
}

#[test]
fn a_file_that_is_written_more_often_than_the_command_names_it_is_in_doubt() {
    for writes in [["echo dev >> a", "sed -i 1imine a"], ["sed -i 1imine a", "echo dev >> a"]] {
        let mut project = Project::new("seq 9 > a", "");
        let calls = [project.command("dev", &format!("{TESTS}; echo dev >> a; {TESTS}"))];
        for line in writes {
            let_a_moment_pass(&project);
            shell(&project.root, line);
            let interval = Interval { occasion: Occasion::MidCommand, calls: Some(&calls), restored: &HashMap::new() };
            project.look_at(&["a".into()], &interval);
        }
        let plan = project.plan(&work_of("dev"));
        assert_eq!((staying(&plan), plan.files.len()), (vec!["a: dev or someone else changed it"], 0));
    }
}

#[test]
fn a_save_to_a_file_that_a_line_names_and_may_not_have_written_stays() {
    for rest in [
        "true || echo dev > a",
        "if grep -q nothing a; then sed -i s/1/2/ a; fi",
        "[ -f a ] || cp /dev/null a",
        "grep -q nothing a && echo dev > a; :",
        "cksum nothing && echo dev > a; :",
        "perl -e '$f = \"package-lock.json\"; open(F, $f); syswrite(STDOUT, <F>)'",
        "npm() { :; }; npm test",
    ] {
        let mut project = Project::new("echo 1 > a; echo 1 > package-lock.json", "");
        project.does_meanwhile("dev", &format!("{TESTS}; {rest}"), "echo mine | tee -a a package-lock.json");
        let plan = project.plan(&work_of("dev"));
        assert_eq!((staying(&plan).len(), plan.files.len()), (2, 0), "{rest}");
    }
}

#[test]
fn a_write_after_a_step_that_may_fail_is_the_agents_only_if_the_line_succeeds() {
    for fails in [false, true] {
        let mut project = Project::new("echo 1 > a", "");
        let calls = [project.command("dev", &format!("{TESTS} && echo 2 >> a"))];
        shell(&project.root, "echo 2 >> a");
        let interval = Interval { occasion: Occasion::MidCommand, calls: Some(&calls), restored: &HashMap::new() };
        project.look_at(&["a".into()], &interval);
        if fails {
            calls[0].command().unwrap().note_failure();
        }
        project.look_at(&[], &Interval { occasion: Occasion::Call, ..interval });
        assert_eq!(project.plan(&work_of("dev")).files.is_empty(), fails);
    }
}

#[test]
fn a_save_that_the_running_line_then_throws_away_comes_back() {
    for line in ["git reset -q --hard", "git checkout -- .", "git restore a"] {
        let mut project = Project::new("echo 1 > a", "");
        let calls = [project.command("dev", &format!("{TESTS}; {line}"))];
        assert!(calls[0].command().unwrap().is_followed_at(&project.root.join("a")), "{line}");
        for write in ["echo mine >> a", line] {
            shell(&project.root, write);
            let interval = Interval { occasion: Occasion::MidCommand, calls: Some(&calls), restored: &HashMap::new() };
            project.look_at(&["a".into()], &interval);
        }
        project.undo(&work_of("dev")).unwrap();
        assert_eq!(project.read("a"), "1 mine ", "{line}");
    }
}

#[test]
fn naming_a_file_takes_what_is_sure_in_it_before_what_is_in_doubt() {
    let mut project = Project::new("mkdir src; seq 9 > src/a", "");
    project.does("dev", "sed -i s/1/dev/ src/a").does_meanwhile("dev", TESTS, "echo mine >> src/a");
    project.undo(&named(&project, "dev", "src/a")).unwrap();
    assert!(project.undo(&named(&project, "dev", "src")).is_err());
    assert_eq!(project.read("src/a"), "1 2 3 4 5 6 7 8 9 mine ");
    project.undo(&named(&project, "dev", "src/a")).unwrap();
    assert_eq!(project.read("src/a"), "1 2 3 4 5 6 7 8 9 ");
}

#[test]
fn the_only_copy_of_what_crew_did_not_follow_stays() {
    for (line, file, stays) in [
        ("mv .env kept", "kept", true),
        ("mv ../draft .", "draft", true),
        ("mv data new && echo more >> new/orders", "new/orders", true),
        ("cp .env kept; rm .env", "kept", true),
        ("cat ../draft > kept && : > ../draft", "kept", true),
        ("mv -f ../draft a", "a", true),
        ("f=$(echo .env); mv $f kept", "kept", true),
        ("sed s/m/M/ ../draft > kept && rm ../draft", "kept", true),
        ("sed -i /env/d .gitignore; echo more >> .env", ".env", true),
        ("sed -i /data/d .gitignore; sed -i s/m/M/ data/orders", "data/orders", true),
        ("echo 2 >> a; git stash -q; git checkout -q stash@{0} -- a; git stash drop -q", "a", true),
        ("cp .env kept", "kept", false),
    ] {
        let unfollowed = "echo mine > .env; mkdir data; echo mine > data/orders; echo mine > ../draft";
        let mut project = Project::new("printf '.env\\ndata\\n' > .gitignore; echo 1 > a", unfollowed);
        let_a_moment_pass(&project);
        let plan = project.does("dev", line).plan(&work_of("dev"));
        let is_taken = plan.files.iter().any(|taken| taken.path.as_os_str() == file);
        assert_eq!((is_taken, staying(&plan).len()), (!stays, usize::from(stays)), "{line}");
    }
}

#[test]
fn what_git_brings_stays_and_the_agents_own_line_goes() {
    let upstream = "git checkout -qb up; sed -i s/^2/theirs/ a; echo new > theirs; git add -A; git commit -qm up; git checkout -q -";
    let stash = "sed -i s/^2/theirs/ a; echo new > theirs; git stash -qu";
    let crlf = "echo '* text eol=crlf' > .git/info/attributes; rm a; git checkout -q a;";
    let clash = "git checkout -q up; echo up > c; git add c; git commit -qm c; git checkout -q -; echo c > c; git add c; git commit -qm c";
    for (before, lines) in [
        (upstream.to_owned(), &["git commit -qam w && git rebase -q up"][..]),
        (upstream.into(), &["git stash -q && git merge -q up && git stash pop -q"]),
        (upstream.into(), &["git stash -q", "git merge -q up", "git stash pop -q"]),
        (upstream.into(), &["git commit -qam w; git cherry-pick up"]),
        (upstream.into(), &["git commit -qam w; git merge --squash up"]),
        (upstream.into(), &["git reset -q --hard up"]),
        (format!("{upstream}; {clash}"), &["git commit -qam w; git merge up || :"]),
        (format!("{crlf} {upstream}"), &["git commit -qam w; git merge --no-edit up"]),
        (stash.into(), &["git commit -qam w; git stash pop -q"]),
    ] {
        let mut project = Project::new("seq 20 > a; echo 1 > b", &before);
        project.does("dev", "sed -i s/^15/dev/ a; echo dev > d");
        lines.iter().for_each(|line| _ = project.does("dev", line));
        project.undo(&work_of("dev")).unwrap_or_else(|refusal| panic!("{lines:?}: {refusal}"));
        let a = project.read("a");
        assert!(a.contains("theirs") && a.contains("15") && !a.contains("dev"), "{lines:?}: {a}");
        assert!(project.root.join("theirs").exists() && !project.root.join("d").exists(), "{lines:?}");
    }
}

#[test]
fn what_a_reset_to_another_commit_threw_away_comes_back_on_top_of_it() {
    let upstream = "git checkout -qb up; sed -i s/^2$/theirs/ a; git commit -qam up; git checkout -q -";
    let mut project = Project::new("seq 5 > a; echo 1 > b", &format!("{upstream}; sed -i s/4/mine/ a; echo mine > b"));
    project.does("dev", "git reset -q --hard up").undo(&work_of("dev")).unwrap();
    assert_eq!([project.read("a"), project.read("b")], ["1 theirs 3 mine 5 ", "mine "]);
}

#[test]
fn an_undo_needs_no_commit_that_git_has_thrown_away() {
    let mut project = Project::new("seq 9 > a", "");
    project.does("dev", "sed -i s/1/dev/ a");
    let rewrite = "git commit -q --amend -am new; git reflog expire --expire=now --all; git gc -q --prune=now";
    shell(&project.root, &format!("{rewrite}; echo mine >> a"));
    project.learn(changes_since(&project.team));
    project.restorer.carry_out(&project.plan(&work_of("dev"))).outcome.unwrap();
    assert_eq!(project.read("a"), "1 2 3 4 5 6 7 8 9 mine ");
}

#[test]
fn a_file_that_only_grew_comes_back_whole() {
    let mut project = Project::new("echo 1 > a", "");
    (0..12).for_each(|line| _ = project.does("", &format!("echo {line} >> notes.md")));
    let before = project.tree();
    project.does("dev", "git clean -fdq").undo(&work_of("dev")).unwrap();
    assert_eq!(project.tree(), before);
}

#[test]
fn folders_and_owners_are_as_they_were() {
    // Only root can give a file away.
    let mine = "mkdir -p keys/ssh uploads; chmod 700 keys; echo k > keys/ssh/k; echo o > owned; chmod 664 owned; chown 1234:1234 owned keys || :";
    let mut project = Project::new("echo 1 > a", mine);
    let access = |project: &Project| {
        let found = ["keys", "keys/ssh", "uploads", "owned"].map(|path| project.root.join(path).metadata().unwrap());
        found.map(|found| (found.mode(), found.uid(), found.gid()))
    };
    let before = access(&project);
    project.does("dev", "rm keys/ssh/k owned; mkdir new").does("dev", "rm -r keys; echo x > uploads/x; echo x > new/x");
    project.undo(&work_of("dev")).unwrap();
    assert_eq!((access(&project), project.root.join("new").exists()), (before, false));
}

#[test]
fn a_redo_goes_file_by_file_and_no_later_change_stops_it() {
    let mut project = Project::new("echo 1 > a; echo 1 > b", "");
    project.does("dev", "echo dev > a; echo dev > b; echo dev > c; echo dev > d").undo(&work_of("dev")).unwrap();
    project.does("", "echo mine > a; rm b").does("qa", "echo qa > e").undo(&work_of("qa")).unwrap();
    project.undo(&UndoTarget::Redo { paths: vec![project.root.join("c")] }.into()).unwrap();
    assert_eq!((project.read("c"), project.root.join("d").exists()), ("dev ".into(), false));
    project.undo(&redo()).unwrap();
    project.undo(&redo()).unwrap();
    let held = ["a", "a.before-undo", "b", "d", "e"].map(|file| project.read(file));
    assert_eq!(
        (held, project.team.changes.last_undo()),
        (["mine ", "dev ", "dev ", "dev ", "qa "].map(String::from), None)
    );
}

#[test]
fn what_a_call_did_after_crew_was_killed_is_listed_and_can_be_taken_back() {
    let mut project = Project::new("echo 1 > a", "echo mine > notes");
    project.begin_turn("dev");
    project.standby.note_writers(["dev".into()].into());
    shell(&project.root, "rm notes");
    project.learn(changes_after_end(&project.team, &project.shelf).of_last_calls);
    project.standby.clear_away();
    assert_eq!(staying(&project.plan(&work_of("dev"))), ["notes: dev or someone else changed it"]);
    project.restorer.carry_out(&project.plan(&named(&project, "dev", "notes"))).outcome.unwrap();
    assert_eq!(project.read("notes"), "mine ");
}

#[test]
fn a_version_that_could_not_be_kept_is_a_problem() {
    let mut project = Project::new("echo 1 > a", "echo mine > notes");
    project.standby.clear_away();
    project.does("dev", "echo dev > notes");
    let problems: Vec<_> = project.team.problems().map(|(_, text)| text).collect();
    assert_eq!(problems, ["crew has no copy of a version of notes, so that change can't be undone"]);
    assert_eq!(project.plan(&work_of("dev")).left_out, ["notes: crew has no copy of what it held"]);
}

#[test]
fn a_tree_that_is_gone_leaves_no_fault() {
    let mut project = Project::new("echo 1 > a", "");
    project
        .learn(vec![Fact::LostSight { root: project.root.join("../gone"), fault: Some("no".into()) }.at(Utc::now())]);
    project.learn(changes_since(&project.team));
    assert_eq!((project.team.changes.faults().count(), project.team.problems().count()), (0, 0));
}

#[test]
fn each_agents_patch_applies_in_turn_across_a_rename() {
    for steps in [
        &[("ann", "sed -i s/2/ann/ a"), ("bob", "mv a b")][..],
        &[("ann", "git mv a b"), ("bob", "sed -i s/2/bob/ b")],
        &[("ann", "sed -i s/2/ann/ a; mv a 'b c'; echo more >> 'b c'")],
        &[("ann", "mv empty full; mv d e; mv a d")],
        &[("ann", "mv a t; mkdir a; mv t a/a")],
    ] {
        let mut project = Project::new("seq 9 > a; : > empty; mkdir d; echo f > d/f", "cp -a . ../copy");
        steps.iter().for_each(|(agent, line)| _ = project.does(agent, line));
        for (agent, _) in steps {
            let (shelf, scope) = (project.shelf.clone(), Scope::Agent((*agent).into()));
            let patches = project.team.changes.files().filter_map(|(path, _)| {
                patch(&super::FileDiff::of(&project.team, &shelf, path, &scope)?, &project.team.show_path(path))
            });
            fs::write(project.root.join("../patch"), patches.flatten().collect::<Vec<u8>>()).unwrap();
            shell(&project.root, "cd ../copy; git apply ../patch");
        }
        shell(&project.root, "diff -r -x .git . ../copy");
    }
}
