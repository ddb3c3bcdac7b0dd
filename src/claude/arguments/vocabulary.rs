//! Claude Code's options and subcommands, hidden ones included. A test compares these lists with the pinned client.

/// A list, with white space between its words.
#[derive(Debug, Clone, Copy)]
pub struct WordList(&'static str);

impl WordList {
    pub fn all(self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(self, word: &str) -> bool {
        self.all().any(|known| known == word)
    }
}

/// Options whose value is the next argument, whatever it looks like.
pub const TAKES_ONE: WordList = WordList(
    "--advisor --agent --agent-color --agent-id --agent-name --agent-type --agents --append-subagent-system-prompt
     --append-subagent-system-prompt-file --append-system-prompt --append-system-prompt-file --attach-serve
     --autocompact --client-data-url --correlation-id --debug-file --deep-link-cwd-b64 --deep-link-repo --effort
     --environment --fallback-model --fast-mode --forward-home-settings --inherit-permission-mode --initialize-fields
     --input-format --instruction-dirs --json-schema --launch-model-request --lead-shell-folder --lead-verify-key
     --managed-settings --max-budget-usd --max-thinking-tokens --max-turns --messaging-socket-path --model -n --name
     --on-branch --output-format --parent-session-id --permission-mode --permission-prompt-tool --permission-prompts
     --plan-mode-instructions --plugin-dir --plugin-dir-no-mcp --plugin-url --prefill --prefill-b64 --proactivity
     --project-config-root --ref --remote-control-session-name-prefix --resume-drops-turn --resume-session-at
     --rewind-files --runner-declares --sdk-url --session-began-as-copy --session-id --setting-sources --settings
     --system-prompt --system-prompt-file --system-prompt-snapshot --task-budget --team-name --teammate-mode
     --thinking --thinking-display --tree-ready-file --watch-artifact --workload",
);

/// Options that take every argument up to the next option.
pub const TAKES_MANY: WordList = WordList(
    "--add-dir --allowed-tools --allowedTools --betas --channels --checkout-stand-in
     --dangerously-load-development-channels --disallowed-tools --disallowedTools --file --mcp-config --tools",
);

/// Options that take the next argument unless it is an option.
pub const MAY_TAKE_ONE: WordList = WordList(
    "--cloud -d --debug --from-pr --prompt-suggestions -r --rc --remote --remote-control --resume --teleport -w
     --worktree",
);

/// Options that are known to take nothing.
pub const TAKES_NONE: WordList = WordList(
    "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --background --bare --bg --brief
     -c --chrome --continue --dangerously-skip-permissions --desktop --disable-slash-commands
     --exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text -h --help --ide
     --include-hook-events --include-partial-messages --no-chrome --no-session-persistence -p --print
     --replay-user-messages --restricted --safe-mode --strict-mcp-config --tmux -v --verbose --version",
);

pub const SUBCOMMANDS: WordList = WordList(
    "accept-program agents attach auth auto-mode bridge daemon doctor edit-memory-settings gateway import install
     kill logs mcp plugin plugins project purge rc remote remote-control respawn rm sandbox self-hosted-runner
     setup-token stop sync ultrareview update upgrade",
);

pub fn is_known_option(option: &str) -> bool {
    [TAKES_ONE, TAKES_MANY, MAY_TAKE_ONE, TAKES_NONE].iter().any(|list| list.has(option))
}
