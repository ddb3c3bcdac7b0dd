#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    pub status_hidden: bool,
}
pub fn find_check(claimed: &str, ran: &str) -> Option<Run> {
    (claimed == ran).then_some(Run { status_hidden: false })
}
