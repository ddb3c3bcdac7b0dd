//! The one table behind keys, hints, help and the manual.

/// Where the user is, as far as keys go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Pane,
    Dashboard,
    /// An agent's history, the help, or the list of problems.
    Reader,
    Request,
    /// The list of runs in `crew teams`.
    Teams,
}

#[derive(Debug)]
pub struct ActionEntry {
    pub action: Action,
    /// What the config file calls it.
    pub name: &'static str,
    pub group: &'static str,
    pub default_keys: &'static [&'static str],
    pub contexts: &'static [Context],
    pub help: &'static str,
    /// It came after the first release, so a config may have given its key to another action, and keeps it there.
    pub gives_way: bool,
}

/// The actions that only a replay has.
pub const REPLAY_GROUP: &str = "Replay";

macro_rules! actions {
    ($($group:tt { $($action:ident $name:literal [$($key:literal),*] in $($context:ident)|+: $help:literal $(, $gives_way:ident)?;)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Action { $($($action,)*)* }

        pub const ACTIONS: &[ActionEntry] = &[$($(ActionEntry {
            action: Action::$action,
            name: $name,
            group: $group,
            default_keys: &[$($key),*],
            contexts: &[$(Context::$context),+],
            help: $help,
            gives_way: !stringify!($($gives_way)?).is_empty(),
        },)*)*];
    };
}

actions! {
    "Anywhere" {
        Toggle "toggle" ["ctrl-\\", "f2"] in Pane | Dashboard | Reader | Request: "To the dashboard or the oldest request, and back";
    }
    "Agents" {
        Message "message" ["m"] in Dashboard | Reader | Request: "Message the agent";
        MessageAll "message_all" ["M"] in Dashboard: "Message every agent";
        Stop "stop" ["x"] in Dashboard | Reader | Request: "Twice: stop it at once";
        StopAll "stop_all" ["X"] in Dashboard: "Twice: stop everyone";
        Pause "pause" ["p"] in Dashboard | Reader: "Pause it at its next tool call, or resume it";
        PauseAll "pause_all" ["P"] in Dashboard: "Pause or resume everyone";
        WrapUp "wrap_up" ["w"] in Dashboard: "Ask it to wrap up, in words that you can edit";
        TryAgain "try_again" ["T"] in Dashboard | Reader: "Have it try again if it has failed, or else all that have", gives_way;
    }
    "Requests" {
        Allow "allow" ["y"] in Request: "Allow once";
        Deny "deny" ["n"] in Request: "Deny, with a reason if you like";
        Remember "remember" ["a"] in Request: "Allow and remember; shows the rule first";
        HandOver "hand_over" ["h"] in Request: "Hand over to Claude Code's own dialog";
    }
    "Views" {
        ViewLead "view_lead" ["1"] in Dashboard | Reader: "Lead";
        ViewAgents "view_agents" ["2"] in Dashboard | Reader: "Agents, side by side";
        ViewTasks "view_tasks" ["3"] in Dashboard | Reader: "Tasks";
        ViewMail "view_mail" ["4"] in Dashboard | Reader: "Mail";
        ViewEvidence "view_evidence" ["5"] in Dashboard | Reader: "Evidence";
        ViewChanges "view_changes" ["6"] in Dashboard | Reader: "Changes";
        ViewUsage "view_usage" ["7"] in Dashboard | Reader: "Usage";
        Requests "escalations" ["e"] in Dashboard | Reader: "Open the queue of requests";
        Problems "problems" ["!"] in Dashboard | Reader: "Problems, your decisions, and what rules have said";
        Help "help" ["?"] in Dashboard | Reader: "This help";
        Zoom "zoom" ["z"] in Dashboard: "Give the pane the whole window, or take it back";
        Frames "frames" ["f"] in Dashboard: "Show or fold protocol frames in the mail";
        OpenOutside "open_outside" ["o"] in Dashboard: "Open the screenshot in the system's viewer, or the line in $EDITOR";
        Detach "detach" ["d"] in Dashboard | Reader: "Detach, and let the team work on", gives_way;
        Quit "quit" ["q", "ctrl-c"] in Dashboard | Reader: "Quit; asks first if work is running";
    }
    "Evidence" {
        Prove "prove" ["R"] in Dashboard: "Run the selected pass's check to prove it, or cancel the proof that is running", gives_way;
    }
    "Changes" {
        NextScope "next_scope" ["s"] in Dashboard: "Everyone's changes, those since your review, an agent's or a task's", gives_way;
        NextHunk "next_hunk" ["]"] in Dashboard: "Next hunk, or next file", gives_way;
        PreviousHunk "previous_hunk" ["["] in Dashboard: "Previous hunk", gives_way;
        NextInDiff "next_in_diff" ["n"] in Dashboard: "Next match in the diff", gives_way;
        PreviousInDiff "previous_in_diff" ["N"] in Dashboard: "Previous match in the diff", gives_way;
        SideBySide "side_by_side" ["t"] in Dashboard: "Side by side, or in one column", gives_way;
        SelectLines "select_lines" ["V"] in Dashboard: "Begin a range of lines", gives_way;
        Comment "comment" ["c"] in Dashboard: "Comment on the line or range", gives_way;
        CommentOnFile "comment_on_file" ["C"] in Dashboard: "Comment on the file", gives_way;
        SendComments "send_comments" ["S"] in Dashboard: "Send each comment to its code's author", gives_way;
        MarkReviewed "mark_reviewed" ["r"] in Dashboard: "Mark the file as reviewed, or unmark it", gives_way;
        Undo "undo" ["u"] in Dashboard: "Take back a hunk, a file, a turn, an agent's work or an undo", gives_way;
    }
    "Moving" {
        Down "down" ["j", "down"] in Dashboard | Reader | Request: "Down";
        Up "up" ["k", "up"] in Dashboard | Reader | Request: "Up";
        Top "top" ["home", "g"] in Dashboard | Reader | Request: "To the top";
        Bottom "bottom" ["end", "G"] in Dashboard | Reader | Request: "To the bottom";
        PageDown "page_down" ["pagedown", "ctrl-d"] in Dashboard | Reader | Request: "Scroll down a page";
        PageUp "page_up" ["pageup", "ctrl-u"] in Dashboard | Reader | Request: "Scroll up a page";
        NextItem "next_item" ["J"] in Dashboard: "Down the view's list, whatever has the focus";
        PreviousItem "previous_item" ["K"] in Dashboard: "Up the view's list";
        NextPanel "next_panel" ["tab"] in Dashboard | Request: "Next panel, or next request";
        Filter "filter" ["/"] in Dashboard | Reader: "Filter the list, or search the history or the diff";
        NextMatch "next_match" ["n"] in Reader: "Next match, going back in time";
        PreviousMatch "previous_match" ["N"] in Reader: "Previous match";
        Open "open" ["enter"] in Dashboard | Request: "Open, or choose";
        Back "back" ["esc"] in Dashboard | Reader | Request: "Back, in the end to the pane; from a request, to the dashboard";
    }
    REPLAY_GROUP {
        Play "play" ["space"] in Dashboard | Reader: "Pause or go on";
        Faster "faster" ["+", "="] in Dashboard | Reader: "Twice as fast";
        Slower "slower" ["-"] in Dashboard | Reader: "Half as fast";
        NextVerdict "next_verdict" ["v"] in Dashboard | Reader: "Jump to the next verdict";
        NextRequest "next_escalation" ["E"] in Dashboard | Reader: "Jump to the next request";
        Rewind "rewind" ["b", "left"] in Dashboard | Reader: "Go back ten seconds", gives_way;
    }
    "crew teams" {
        EndRun "end_run" ["X"] in Teams: "Twice: end the run", gives_way;
        NewRun "new_run" ["n"] in Teams: "Start a run in a folder", gives_way;
        NewWorktree "new_worktree" ["N"] in Teams: "Start a run in a new worktree of a folder", gives_way;
        SignIn "sign_in" ["s"] in Teams: "Sign in to a host that asks for a password", gives_way;
        AddGoal "add_goal" ["a"] in Teams: "Add a goal to the backlog", gives_way;
        StartBacklog "start_backlog" ["S"] in Teams: "Twice: start or stop the backlog", gives_way;
        GoalEarlier "goal_earlier" ["K"] in Teams: "Move the goal up", gives_way;
        GoalLater "goal_later" ["J"] in Teams: "Move it down", gives_way;
        ReviewGoal "review_goal" ["v"] in Teams: "Read its commit", gives_way;
        LandGoal "land_goal" ["L"] in Teams: "Twice: land it", gives_way;
        RetryGoal "retry_goal" ["r"] in Teams: "Retry it, or send it back", gives_way;
        DropGoal "drop_goal" ["D"] in Teams: "Twice: drop it", gives_way;
        RevertGoal "revert_goal" ["U"] in Teams: "Twice: revert it", gives_way;
    }
}
