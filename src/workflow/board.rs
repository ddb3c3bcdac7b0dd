#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Row {
    pub task: String,
    pub owner: String,
    pub status: String,
    pub rounds: Option<u32>,
}
pub fn read(_text: &str) -> Vec<Row> {
    Vec::new()
}
