use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Size;

use super::*;
use crate::backlog::{BacklogOrder, GoalId, GoalState, GoalView};
use crate::tui::app::{Keymap, RunMode};
use crate::tui::theme::Theme;

/// The errands that these keys give, on a backlog whose goals are in these states.
fn errands(states: &[GoalState], keys: &str) -> Vec<Errand> {
    let app = App::new(RunMode::Watch, Theme::default(), Keymap::default(), Size::new(80, 24), Time::default());
    let goals = (1..).zip(states).map(|(id, state)| GoalView { id: GoalId(id), state: *state, ..GoalView::default() });
    let mut board = Board::new(app, "/shop".into());
    board.see(Vec::new(), vec![BacklogView { key: "shop".into(), goals: goals.collect(), ..BacklogView::default() }]);
    let mut errands = Vec::new();
    for character in keys.chars() {
        let code = if character == '\r' { KeyCode::Enter } else { KeyCode::Char(character) };
        let modifiers = if character.is_uppercase() { KeyModifiers::SHIFT } else { KeyModifiers::NONE };
        board.input(Input::Key { key: Some(KeyEvent::new(code, modifiers)), bytes: Vec::new() });
        errands.extend(board.refresh());
    }
    errands
}

#[test]
fn each_key_gives_its_order_only_to_a_goal_that_it_fits() {
    use BacklogOrder::*;
    use GoalState::*;
    let [one, two, three] = [1, 2, 3].map(GoalId);
    for (states, keys, expected) in [
        (&[Ready][..], "jLL", Some(Land { goals: vec![one] })),
        (&[Ready], "jL", None),
        (&[Ready, Ready], "jLjL", None),
        (&[Ready], "jDL", None),
        (&[Parked], "jLL", None),
        (&[Parked], "jr\r", Some(Retry { goal: one, note: String::new() })),
        (&[Ready], "jrless\r", Some(Retry { goal: one, note: "less".into() })),
        (&[Landed], "jUU", Some(Revert { goal: one })),
        (&[Landed], "jDD", None),
        (&[Working], "jDD", Some(Drop { goal: one })),
        (&[Waiting, Landed, Waiting], "jjjK", Some(Move { goal: three, before: Some(one) })),
        (&[Waiting, Waiting], "jJ", Some(Move { goal: one, before: None })),
        (&[Waiting, Waiting], "jjK", Some(Move { goal: two, before: Some(one) })),
        (&[Waiting, Waiting], "jKjJ", None),
    ] {
        let expected = expected.map(|order| Errand::Order { backlog: "shop".into(), order });
        assert_eq!(errands(states, keys), Vec::from_iter(expected), "{states:?} {keys}");
    }
}
