#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Brief {
    pub id: String,
    pub title: String,
    pub owner: Option<String>,
    pub goal: String,
    pub files: Vec<String>,
    pub contract: String,
    pub ui_url: Option<String>,
    pub criteria: Vec<String>,
    pub run: Vec<String>,
}
impl Brief {
    pub fn covers(&self, relative_path: &str) -> bool {
        self.files.iter().any(|file| file == relative_path)
    }
}
pub fn read(_text: &str) -> Option<Brief> {
    None
}
pub fn task_id(_text: &str) -> Option<String> {
    None
}
