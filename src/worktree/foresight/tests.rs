use std::process::Command;

use chrono::Utc;

use super::*;
use crate::worktree::dropped::CommitWatch;

/// It has uncommitted work in `app.py` and `src/new.py`, ignored files, a stash, and commits that one branch alone has.
const SHOP: &str = r#"
    git init -q -b main . && mkdir -p src backup/src data node_modules/x
    printf '.env\ndata/\nnode_modules/\n' > .gitignore
    for file in app.py clean.py src/old.py backup/app.py backup/src/new.py; do echo 1 > $file; done
    git add . && git commit -qm first && git branch merged
    git switch -qc side && git commit -q --allow-empty -m aside && git switch -q main
    echo 2 > clean.py && git commit -qam second
    echo stashed > app.py && git stash -q
    for file in app.py src/new.py .env data/db node_modules/x/a.js; do echo mine > $file; done"#;

fn shell(folder: &Path, line: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", line]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for (name, value) in [("NAME", "test"), ("EMAIL", "test@example.com")] {
        shell.env(format!("GIT_AUTHOR_{name}"), value).env(format!("GIT_COMMITTER_{name}"), value);
    }
    assert!(shell.status().unwrap().success(), "{line}");
}

fn shop() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    shell(&root, SHOP);
    (folder, root)
}

fn foreseen(root: &Path, line: &str) -> String {
    let mut detail = Detail::new(Form::Command, String::new(), line.into());
    add_warnings(&mut detail, &CommandEffects::of(line), root);
    let names = |files: &[PathBuf]| -> Vec<String> {
        files.iter().map(|file| file.strip_prefix(root).unwrap().display().to_string()).collect()
    };
    let words = detail.warnings.iter().flat_map(|warning| match warning {
        Warning::Discards(files) | Warning::DiscardsIgnored(files) => names(files),
        Warning::DropsCommits(commits) => commits.iter().map(|commit| commit.subject.clone()).collect(),
        Warning::DropsStash(_) => vec!["stash".into()],
        Warning::DeletesHistory(_) => vec!["history".into()],
        other => vec![format!("{other:?}")],
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_command_is_warned_of_for_just_what_it_would_destroy() {
    let (_folder, root) = shop();
    let table: &[(&str, &[&str])] = &[
        (
            "app.py",
            &[
                "git checkout -- app.py",
                "sudo -u ann git reset --hard",
                "git checkout -- $(git diff --name-only)",
                "git checkout-index -fa",
                "git diff | git apply -R",
                "git ls-files -m | xargs rm",
                "rm app.py",
                "doas rm -f ./*.py",
                "f=app; rm $f.py",
                "for f in app.py clean.py; do : > \"$f\"; done",
                "> app.py",
                "echo x > app.py",
                "git show HEAD:app.py >| app.py",
                "cat <<END | sudo tee app.py\nx\nEND",
                "cp clean.py app.py",
                "mv clean.py app.py",
                "cp backup/*.py .",
                "cp -t . backup/app.py",
                "ln -sf clean.py app.py",
                "install -m 644 clean.py app.py",
                "truncate -s 0 app.py",
                "dd if=/dev/zero of=app.py count=1",
                "curl -o app.py https://x.test/a",
            ],
        ),
        ("app.py src/new.py", &["cp -r backup/. .", "rsync -a backup/ ./", "git stash -u"]),
        ("src/new.py", &["git clean -fd", "cp -r backup/src .", "cd src && rm -r .", "find src -type f | xargs rm"]),
        (".env", &["rm .env", "echo K=1 > .env", "cp clean.py .env"]),
        ("data/db", &["rm data/db", "rm data/*"]),
        (".env data", &["git clean -fdX"]),
        ("src/new.py .env data", &["git clean -xdf"]),
        ("history", &["rm -rf .git", "rm -r .git/objects"]),
        ("stash", &["git stash drop", "git stash drop stash@{0}", "git stash clear"]),
        ("second", &["git reset HEAD~1", "git checkout -B main merged", "git update-ref refs/heads/main merged"]),
        ("app.py second", &["git reset --hard HEAD^"]),
        ("aside", &["git branch -D side", "git branch -f side"]),
        (
            "",
            &[
                "echo x >> app.py; echo x | tee -a app.py; echo x > clean.py; echo x > fresh.py; make 2> /dev/null",
                "cp app.py clean.py; mv app.py moved.py; cp -n clean.py app.py; cp clean.py src",
                "rm -rf node_modules clean.py .git/index.lock",
                "git reset; git reset app.py; git reset HEAD; git branch -D merged; git stash drop 3; git stash pop",
            ],
        ),
    ];
    for (lost, lines) in table {
        for line in *lines {
            assert_eq!(foreseen(&root, line), *lost, "{line}");
        }
    }
}

#[test]
fn where_git_fails_a_deletion_is_neither_taken_for_harmless_nor_kept_from_the_rules() {
    let (_folder, root) = shop();
    shell(&root, "echo broken > .git/index");
    assert_eq!(foreseen(&root, "rm -r src"), "Unforeseen");
    assert_eq!(displaced_files(&CommandEffects::of("rm -r src"), &root, &root), [root.join("src")]);
}

#[test]
fn commits_that_a_command_has_dropped_are_found_however_it_did_that() {
    for (line, dropped) in [
        ("git reset -q --hard HEAD~1", "second"),
        ("echo 'git reset -q HEAD~1' > run.sh; sh run.sh; git commit -qm other --allow-empty", "second"),
        ("git branch -qD side", "aside"),
        ("git branch keep; git reset -q HEAD~1", ""),
        ("git commit -q --amend -m reworded", ""),
        ("git reset -q --soft HEAD~1; git commit -qm squashed", ""),
        ("git stash -q; git rebase -q side; git switch -q merged", ""),
    ] {
        let ((_folder, root), watch) = (shop(), CommitWatch::default());
        let (began, call) = (Utc::now(), "call".into());
        watch.before(&call, &CommandEffects::of(line), &root);
        shell(&root, line);
        let subjects: Vec<String> = watch.after(&call, began, &root).into_iter().map(|commit| commit.subject).collect();
        assert_eq!(subjects.join(" "), dropped, "{line}");
    }
}
