//! Forks share their history, and it is paid for once.

use super::*;

fn spend(output: u64) -> Spend {
    let cost = Usd::from_dollars(output as f64 / 100.0);
    Spend { tokens: Tokens { output, ..Tokens::default() }, cost, unpriced: false }
}

/// A session's responses of 50 tokens, each known by its time, and then its statement.
fn session(name: &str, responses: &[i64], stated: Option<u64>) -> Vec<Event> {
    let responded = |at: &i64| {
        let (id, session) = (at.to_string(), Some(name.into()));
        Fact::Responded {
            agent: AgentId::lead(),
            id,
            model: "opus".into(),
            spend: spend(50),
            session,
            housekeeping: false,
        }
        .at(second(*at))
    };
    let statement = stated.map(|output| Fact::Statement {
        session: name.into(),
        began: None,
        models: [("opus".into(), spend(output))].into(),
    });
    responses.iter().map(responded).chain(statement.map(|fact| fact.at(second(99)))).collect()
}

/// The output, and whether that is only a lower bound.
fn total(sessions: &[Vec<Event>]) -> (u64, bool) {
    let [forwards, backwards] = [Team::from_iter(sessions.concat()), sessions.concat().into_iter().rev().collect()];
    assert_eq!(forwards.totals(), backwards.totals());
    assert_eq!(forwards.totals().spend, spend(forwards.totals().spend.tokens.output));
    (forwards.totals().spend.tokens.output, forwards.totals().lower_bound)
}

#[test]
fn a_fork_s_history_is_counted_once() {
    for [parent, fork] in [["a", "b"], ["b", "a"]] {
        let (before, forked) = (session(parent, &[1, 2, 3], Some(150)), session(fork, &[1, 2, 3, 4], Some(200)));
        assert_eq!(total(&[before.clone(), forked.clone()]), (200, false));
        assert_eq!(total(&[before.clone(), session(fork, &[1, 2, 3, 4], None)]), (200, true));
        assert_eq!(total(&[before.clone(), forked.clone(), session("c", &[1, 2, 3, 4, 5], Some(250))]), (250, false));
        assert_eq!(total(&[before, forked.clone(), session("c", &[1, 2, 3, 5], Some(200))]), (250, true));
        assert_eq!(total(&[session(parent, &[1, 2, 3, 6, 7], Some(250)), forked]), (300, true));
    }
}

#[test]
fn a_branch_s_statement_is_added_to_its_parent_s() {
    let counted_from = |start: i64, mut events: Vec<Event>| {
        if let Some(Event { fact: Fact::Statement { began, .. }, .. }) = events.last_mut() {
            *began = Some(start);
        }
        events
    };
    let parent = counted_from(0, session("a", &[1, 2], Some(110)));
    let branch = counted_from(2, session("b", &[1, 2, 3], Some(60)));
    assert_eq!(total(&[parent.clone(), branch.clone()]), (170, false));
    let fork = counted_from(2, session("c", &[1, 2, 3, 4], Some(120)));
    assert_eq!(total(&[parent.clone(), branch.clone(), fork]), (230, false));
    assert_eq!(total(&[parent, branch, session("c", &[1, 2, 3, 4], None)]), (220, true));
}

#[test]
fn what_a_fork_did_not_copy_is_still_in_its_statement() {
    assert_eq!(total(&[session("a", &[1, 2, 3], Some(160)), session("b", &[3, 4], Some(210))]), (210, false));
}

#[test]
fn unrelated_sessions_add_up() {
    assert_eq!(total(&[session("a", &[1], Some(60)), session("b", &[2], Some(60))]), (120, false));
}

#[test]
fn a_branch_s_ledger_goes_on_from_its_parent_s() {
    let read = |session: &str, output| {
        Fact::Ledger { session: session.into(), epoch: session.into(), cost: spend(output).cost }.at(second(9))
    };
    let ledger = vec![read("a", 0), read("a", 100), read("b", 100), read("b", 150)];
    assert_eq!(total(&[session("a", &[1, 2], None), session("b", &[1, 2, 3], None), ledger]), (150, true));
}
