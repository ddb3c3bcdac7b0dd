//! The copy that a proof runs in: it touches nothing of the user's, and sees their repository as git does.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crew::base::files::{entries, is_real_folder};
use crew::base::text::digest;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use crate::stage::{CREW, Stage, pick};

/// A project with all that could lead back to the user's files, and two worktrees of it.
const FURNISH: &str = r#"
    environment() {
        mkdir -p "$1/bin" "$1/lib"; echo 'home = /usr/bin' > "$1/pyvenv.cfg"; echo "$PWD/src" > "$1/lib/shop.pth"
        printf '#!/bin/sh\necho more >> "%s/lib/shop.pth"\n' "$1" > "$1/bin/install-$2"; chmod +x "$1/bin/install-$2"
    }
    mkdir -p src tests ../library ../data node_modules/.prisma
    echo old > src/shop.py; echo old > tests/golden; echo {} > ../library/package.json; echo rows > ../data/rows
    echo '{"dependencies": {"library": "file:../library"}}' > package.json
    printf 'node_modules\n.venv\n.trees\npackage-lock.json\n' > .gitignore
    echo "echo more >> $PWD/src/shop.py" > generate.sh
    echo old | tee node_modules/.prisma/client > package-lock.json
    mkdir ../out; echo mine > ../out/rows; ln -s "$(dirname "$PWD")/out" out
    ln -s "$PWD/src" absolute; ln -s ../data data; ln -s "$PWD/src" node_modules/shop
    environment "$PWD/.venv" inside; environment "$(dirname "$PWD")/activated" outside
    git init -q ../part; git -C ../part commit -q --allow-empty -m part; git clone -q --bare ../part ../origin
    git -c protocol.file.allow=always submodule -q add ../part part
    git remote add origin "$(dirname "$PWD")/origin"; git add -A; git commit -qm shop; git tag v1
    git worktree add -q ../beside; git worktree add -q .trees/inner
    for tree in . ../beside .trees/inner; do echo new | tee $tree/src/shop.py $tree/tests/golden > $tree/notes; done
"#;

/// `{main}` is the main checkout's path.
const DEEDS: [&str; 23] = [
    "git reset --hard HEAD~",
    "git stash -u",
    "git clean -ffdx",
    "git add -A; git commit -m all; git tag -d v1; git branch more",
    "git reflog expire --expire=now --all; git gc --prune=now",
    "git push origin HEAD:refs/heads/pushed",
    "git config user.name other; git worktree prune; git worktree remove --force beside",
    "git -C part commit --allow-empty -m more",
    "(cd \"$(git rev-parse --git-common-dir)\" && echo more >> config)",
    "echo more >> node_modules/.prisma/client; echo more >> package-lock.json",
    "echo more >> node_modules/shop/shop.py",
    "echo more >> absolute/shop.py",
    "echo more >> out/rows",
    "echo more >> data/rows; echo more >> ../library/package.json",
    "(cd \"$(head -1 .venv/lib/shop.pth)\" && echo more >> shop.py)",
    "(cd \"$(head -1 $VIRTUAL_ENV/lib/shop.pth)\" && echo more >> shop.py)",
    "install-inside; install-outside",
    "sh generate.sh",
    "echo more >> {main}/src/shop.py; touch $TMPDIR/left",
    "find . -type f -exec truncate -s 0 {} +",
    "chmod -R a-w .",
    "rm -rf src; ln -s ../library src",
    "rm -rf \"${PWD:?}\"/* .git",
];

/// Everything below a folder, with its mode, its date and the digest of what it holds.
fn fingerprints(folder: &Path, found: &mut BTreeMap<PathBuf, String>) {
    for path in entries(folder).into_iter().filter(|path| !path.ends_with("home") && !path.ends_with("tmp")) {
        let file = path.symlink_metadata().unwrap();
        let content = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
        let content = digest(&[&content.or_else(|_| std::fs::read(&path)).unwrap_or_default()]);
        found.insert(path.clone(), format!("{:o} {}.{} {content}", file.mode(), file.mtime(), file.mtime_nsec()));
        if is_real_folder(&path) {
            fingerprints(&path, found);
        }
    }
}

#[test]
fn whatever_a_check_does_nothing_of_the_users_changes_and_its_second_try_starts_afresh() {
    let stage = Stage::without_claude("shop");
    stage.shell(&format!("set -e{FURNISH}"));
    let (main, top) = (stage.project.display(), stage.project.parent().unwrap());
    let everything = || {
        let mut found = BTreeMap::new();
        fingerprints(top, &mut found);
        found
    };
    let before = everything();
    let look =
        "(find .. $TMPDIR -mindepth 1 -printf '%P %m\\n'; find .. -type f -exec cksum {} +) | sort | cksum >> ~/seen";

    let seed = std::env::var("CREW_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let config = Config {
        cases: 16,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let trees = prop::sample::select(&["shop", "beside", "shop/.trees/inner"][..]);
    let cases = (trees, any::<bool>(), prop::sample::subsequence(&DEEDS[..], 4..12).prop_shuffle());
    let outcome = TestRunner::new(config).run(&cases, |(tree, is_mounted, deeds)| {
        stage.write_home("seen", "");
        let check = format!("{look}\n{}\nexit 1", deeds.join("\n").replace("{main}", &main.to_string()));
        let mut crew = stage.command(CREW);
        crew.args(["prove", "--json", "--", &check]).current_dir(top.join(tree));
        let path = format!("{main}/.venv/bin:{}/activated/bin:{}", top.display(), stage.environment["PATH"].display());
        crew.env("PATH", path).env("VIRTUAL_ENV", top.join("activated"));
        crew.envs((!is_mounted).then_some(("CREW_NO_MOUNT", "1")));
        let printed = String::from_utf8(crew.output().unwrap().stdout).unwrap();

        let after = everything();
        let changed = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path));
        prop_assert_eq!(Vec::from_iter(changed), Vec::<&PathBuf>::new());
        let seen = stage.shell("cat ~/seen");
        let seen: Vec<&str> = seen.lines().collect();
        prop_assert!(seen.len() >= 2 && seen[0] == seen[1], "{seen:?} {printed}");
        Ok(())
    });
    outcome.unwrap();
}

/// The outcome, and the kind of each finding.
fn outcome(stage: &Stage, folder: &str, check: &str) -> String {
    let mut crew = stage.command(CREW);
    let output = crew.args(["prove", "--json", "--", check]).current_dir(stage.project.join(folder)).output().unwrap();
    let proof = &serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))["proof"];
    eprintln!("{proof}");
    [vec![proof["outcome"].as_str().unwrap().to_owned()], pick(&proof["findings"], "kind")].concat().join(" ")
}

#[test]
fn a_check_has_the_history_and_what_it_borrows_with_the_mount_and_without() {
    let mut stage = Stage::without_claude("shop");
    stage.shell(&format!(
        "set -e{FURNISH}for tree in . ../beside .trees/inner; do git -C $tree checkout -q tests; done"
    ));
    let check =
        "set -e; git describe --tags | grep v1; git log --format=%s | grep files; git status -s | grep src/shop.py
        grep old node_modules/.prisma/client; grep old package-lock.json; test \"$PWD\" = \"$(pwd -P)\"
        grep new node_modules/shop/shop.py; grep new \"$(cat .venv/lib/shop.pth)/shop.py\"";
    for _ in ["with", "without"] {
        for tree in ["../beside", ".trees/inner"] {
            assert_eq!(outcome(&stage, tree, check), "proved", "{tree}");
        }
        let check = format!("{check}; cat data/rows ../library/package.json; git -C part log | grep part");
        assert_eq!(outcome(&stage, ".", &check), "proved");
        stage.environment.insert("CREW_NO_MOUNT", "1".into());
    }
}

#[test]
fn what_a_check_installs_or_reaches_through_the_home_folder_is_the_copys() {
    let mut stage = Stage::without_claude("shop");
    stage.shell(
        "set -e; git init -q ~/own; cd ~/own; mkdir ~/out; ln -s ~/out out; echo old > price
        git add .; git commit -qm first; echo new > price",
    );
    stage.environment.insert("CREW_NO_MOUNT", "1".into());
    stage.environment.insert("GOBIN", stage.home.join("out").into());
    let check = "set -e; cd ~/own; touch left out/left $npm_config_prefix/lib/left; test ! -e $GOBIN/tool
        echo 'grep new price' > $GOBIN/tool; chmod +x $GOBIN/tool; tool";
    assert_eq!(outcome(&stage, stage.home.join("own").to_str().unwrap(), check), "proved");
    assert_eq!(stage.shell("ls ~/out; ls ~/own"), "out\nprice\n");
}

#[test]
fn what_a_checkout_does_to_a_file_is_no_change_and_hides_none() {
    let stage = Stage::without_claude("shop");
    let filter = "git config filter.x.clean base64; git config filter.x.smudge 'base64 -d'; echo '*.txt filter=x' > .gitattributes";
    for (nth, (init, before_commit, afterwards)) in [
        ("", filter, ":"),
        ("", "echo '*.txt text eol=crlf' > .gitattributes; printf 'mine\\r\\n' > local.txt", ":"),
        ("", "git config core.fileMode false; chmod +x local.txt", ":"),
        ("", "echo placeholder > local.txt", "git update-index --skip-worktree local.txt; echo mine > local.txt"),
        ("", "mkdir far; echo far > far/test_far.py", "git sparse-checkout set tests"),
        ("", "echo : > test_old.sh", "git update-index --assume-unchanged test_old.sh; echo 'exit 1' > test_old.sh"),
        ("--object-format=sha256", ":", ":"),
    ]
    .into_iter()
    .enumerate()
    {
        let folder = format!("../{nth}");
        stage.shell(&format!(
            "set -e; git init -q {init} {folder}; cd {folder}; mkdir tests; echo mine > local.txt
            echo 5 | tee price.txt > tests/golden.txt; {before_commit}; git add .; git commit -qm first; {afterwards}
            touch *.txt tests/*"
        ));
        let check =
            "grep mine local.txt && cmp price.txt tests/golden.txt && { [ ! -e test_old.sh ] || . ./test_old.sh; }";
        assert_eq!(outcome(&stage, &folder, check), "doubtful no_change", "{before_commit}");
        stage.shell(&format!("cd {folder}; echo 6 | tee price.txt > tests/golden.txt"));
        assert!(outcome(&stage, &folder, check).starts_with("doubtful old_tests_fail"), "{before_commit}");
    }
}

#[test]
fn an_old_file_in_lfs_comes_from_its_store_and_a_missing_one_is_named() {
    let stage = Stage::without_claude("shop");
    let (name, store) = ("ab".repeat(32), ".git/lfs/objects/ab/ab");
    stage.write(".gitattributes", "*.png filter=lfs -text\n");
    stage.write("tests/golden.png", format!("version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 4\n"));
    stage.write("drawing", "good");
    stage.commit();
    stage.write("tests/golden.png", "good");
    let check = "cmp drawing tests/golden.png";
    assert_eq!(outcome(&stage, ".", check), "unknown unknown");
    stage.write(format!("{store}/{name}"), "good");
    assert_eq!(outcome(&stage, ".", check), "doubtful no_change");
    stage.shell("printf bad | tee drawing > tests/golden.png");
    assert!(outcome(&stage, ".", check).starts_with("doubtful old_tests_fail"));
}

#[test]
fn new_files_that_look_like_litter_are_in_the_copy_and_nothing_is_written_through_a_link() {
    let stage = Stage::without_claude("shop");
    stage.write("lib/a_test.py", "old\n");
    stage.write(".team/config.md", "");
    stage.commit();
    stage.shell("mkdir -p coverage tests/fixtures; echo 1 | tee coverage/rates tests/fixtures/a.log > debug.log");
    assert_eq!(outcome(&stage, ".", "cat coverage/rates tests/fixtures/a.log debug.log .team/config.md"), "proved");

    stage.shell("mkdir pkg; mv lib pkg; ln -s \"$PWD/pkg/lib\" lib; echo new > lib/a_test.py");
    assert_ne!(outcome(&stage, ".", "cat lib/a_test.py"), "unknown unknown");
    assert_eq!(stage.read("pkg/lib/a_test.py"), "new\n");
}
