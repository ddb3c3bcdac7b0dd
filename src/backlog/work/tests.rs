//! Landing, on real repositories in all the states that a user leaves them in.

use std::path::Path;
use std::process::Command;

use super::landing::TargetBranch;
use crate::backlog::goal::Obstacle;
use crate::backlog::machine::StepOutcome;

/// The commit `goal` changes `changed`, deletes `gone`, adds `new/file`, and makes the folder `turns` a file.
const REPOSITORY: &str = "git init -q -b main . && git config user.name t && git config user.email t@example.com
git config merge.autoStash true
mkdir turns; for file in changed gone mine other turns/inner; do echo old > $file; done; echo '*.local' > .gitignore
git add -A; git commit -qm first; git commit -q --allow-empty -m second
git switch -qc goal; echo new > changed; git rm -qr gone turns; mkdir new; echo new | tee new/file turns > added.local
git add -Af; git commit -qm goal; git switch -q main";
/// All that is the user's.
const USERS_WORK: &str = "git diff --cached; git diff; git stash list; git symbolic-ref -q HEAD
git ls-files --others | xargs -r tail -v";

fn shell(folder: &Path, script: &str) -> String {
    let mut sh = Command::new("sh");
    sh.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_EDITOR", "true");
    let output = sh.output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().into()
}

#[test]
fn landing_leaves_the_users_work_as_it_is() {
    let files = |name: &str| StepOutcome::Obstructed(Obstacle::Files(vec![name.into()]));
    let operation = |name: &str| StepOutcome::Obstructed(Obstacle::Operation(name.into()));
    for (user, expected) in [
        ("true", StepOutcome::Landed),
        (
            "echo staged > mine; git add mine; echo more >> mine; rm other; echo own > own; touch changed",
            StepOutcome::Landed,
        ),
        ("mkdir new; echo own > new/own", StepOutcome::Landed),
        ("git switch -qc elsewhere; echo own > changed", StepOutcome::Landed),
        ("echo own > changed", files("changed")),
        ("echo own > changed; git add changed", files("changed")),
        ("rm changed", files("changed")),
        ("echo own > gone", files("gone")),
        ("mkdir new; echo own > new/file", files("new/file")),
        ("echo own > new", files("new")),
        ("echo own > new; git add new", files("new")),
        ("echo own > added.local", files("added.local")),
        ("echo own > turns/secret.local", files("turns/secret.local")),
        ("git commit -q --allow-empty -m meanwhile", StepOutcome::TargetMoved),
        ("git reset -q --hard HEAD^", StepOutcome::TargetMoved),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD^; git branch kept", operation("rebase")),
        ("git merge -q --no-commit --no-ff $(git commit-tree -p HEAD^ -m side 'HEAD^{tree}')", operation("merge")),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let commits = shell(&root, &format!("{REPOSITORY}\ngit rev-parse goal main"));
        let (commit, parent) = commits.split_once('\n').unwrap();
        let tip = shell(&root, &format!("({user}) >&2\ngit rev-parse main"));
        let look = || shell(&root, &format!("set +e\n{USERS_WORK}"));
        let before = look();

        let target = TargetBranch { checkout: &root, name: "main" };
        assert_eq!(target.land(commit, parent).unwrap(), expected, "{user}");
        assert_eq!(target.land(commit, parent).unwrap(), expected, "again: {user}");
        assert_eq!(look(), before, "{user}");
        assert_eq!(target.tip().unwrap(), if expected == StepOutcome::Landed { commit } else { &tip }, "{user}");
    }
}

#[test]
fn a_cache_at_the_top_of_a_worktree_is_no_work() {
    let folder = tempfile::tempdir().unwrap();
    shell(folder.path(), &format!("{REPOSITORY}\nmkdir __pycache__; touch __pycache__/a; git mv mine moved"));
    let mut work = crate::worktree::linked::GitCommand::uncommitted(folder.path(), &[]).unwrap();
    work.retain(|path| !super::strays::is_leftover(path));
    assert_eq!(work, ["mine", "moved"].map(Path::new));
}

#[test]
fn the_worktree_that_has_the_target_follows_and_a_landing_that_was_cut_off_is_finished() {
    for place in ["main", "linked"] {
        let folder = tempfile::tempdir().unwrap();
        let (root, tree) = (folder.path().join("main"), folder.path().join(place));
        std::fs::create_dir(&root).unwrap();
        let commits = shell(&root, &format!("{REPOSITORY}\ngit rev-parse goal main"));
        let (commit, parent) = commits.split_once('\n').unwrap();
        match place {
            "linked" => shell(&root, "git switch -qc elsewhere; git worktree add -q ../linked main"),
            _ => shell(&root, "git read-tree -m -u main goal"),
        };
        assert_eq!(TargetBranch { checkout: &root, name: "main" }.land(commit, parent).unwrap(), StepOutcome::Landed);
        assert_eq!(shell(&tree, "git status --porcelain; git rev-parse HEAD; cat changed"), format!("{commit}\nnew"));
    }
}
