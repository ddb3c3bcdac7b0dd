//! Colours by role. A theme is a TOML file with a palette, and may inherit from another.

use std::collections::BTreeMap;
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::Spanned;

use crate::base::files::entries;
use crate::run::config::{Fault, SettingsError, TomlFile, nearest};

pub const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("colorblind", include_str!("../../themes/colorblind.toml")),
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Theme {
    /// Text and ground.
    pub base: Style,
    pub muted: Style,
    pub border: Style,
    pub title: Style,
    /// Keys, and whatever has the focus.
    pub accent: Style,
    pub selected: Style,
    pub good: Style,
    pub bad: Style,
    pub attention: Style,
    pub banner: Style,
    pub code: Style,
    /// The lines of a diff, beneath their syntax colours.
    pub added: Style,
    pub removed: Style,
    pub agents: Vec<Color>,
    /// Draw crew's own symbols and lines in ASCII.
    pub ascii: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    inherits: Option<Spanned<String>>,
    agents: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    palette: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    roles: BTreeMap<Role, StyleEntry>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Base,
    Muted,
    Border,
    Title,
    Accent,
    Selected,
    Good,
    Bad,
    Attention,
    Banner,
    Code,
    Added,
    Removed,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StyleEntry {
    fg: Option<Spanned<String>>,
    bg: Option<Spanned<String>>,
    #[serde(default)]
    modifiers: Vec<Attribute>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Attribute {
    Bold,
    Dim,
    Italic,
    Underlined,
    Reversed,
}

impl Attribute {
    fn modifier(self) -> Modifier {
        match self {
            Self::Bold => Modifier::BOLD,
            Self::Dim => Modifier::DIM,
            Self::Italic => Modifier::ITALIC,
            Self::Underlined => Modifier::UNDERLINED,
            Self::Reversed => Modifier::REVERSED,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("{0}")]
    Unknown(String),
    #[error(transparent)]
    InFile(#[from] SettingsError),
}

impl Theme {
    /// The theme of that name in the user's `folder`, else the built-in one.
    pub fn load(name: &str, folder: &Path) -> Result<Self, ThemeError> {
        let mut lineage: Vec<(TomlFile, ThemeFile)> = Vec::new();
        let mut next = Some(name.to_owned());
        while let Some(name) = next {
            let source = find(&name, folder, &lineage)?;
            let file: ThemeFile = source.parse()?;
            // A user's theme that names no parent gets the default's roles for those that it leaves out.
            let is_users = source.path.starts_with(folder);
            next = file.inherits.as_ref().map(|parent| parent.get_ref().clone()).or(is_users.then(|| "default".into()));
            lineage.push((source, file));
        }
        let mut palette = BTreeMap::new();
        for (source, file) in lineage.iter().rev() {
            for (name, value) in &file.palette {
                palette.insert(name.as_str(), color(value, &BTreeMap::new()).map_err(|fault| source.explain(&fault))?);
            }
        }
        let mut theme = Self::default();
        for (source, file) in lineage.iter().rev() {
            theme.take(file, &palette).map_err(|fault| source.explain(&fault))?;
        }
        Ok(theme)
    }

    pub fn built_in(name: &str) -> Self {
        Self::load(name, Path::new("/dev/null")).unwrap_or_default()
    }

    /// For `NO_COLOR`: weight and inversion alone.
    pub fn colorless() -> Self {
        let (bold, dim, reversed) = (Style::new().bold(), Style::new().dim(), Style::new().reversed());
        Self {
            muted: dim,
            border: dim,
            title: bold,
            accent: bold,
            selected: reversed,
            bad: bold,
            attention: bold,
            banner: reversed,
            ..Self::default()
        }
    }

    /// The colour of the agent that arrived in this place.
    pub fn agent(&self, arrival: usize) -> Style {
        let color = arrival.checked_rem(self.agents.len()).map(|index| self.agents[index]);
        Style { fg: color, ..Style::new() }
    }

    fn take(&mut self, file: &ThemeFile, palette: &BTreeMap<&str, Color>) -> Result<(), Fault> {
        if let Some(agents) = &file.agents {
            self.agents = agents.iter().map(|name| color(name, palette)).collect::<Result<_, _>>()?;
        }
        for (role, look) in &file.roles {
            let [fg, bg] = [&look.fg, &look.bg].map(|name| name.as_ref().map(|name| color(name, palette)).transpose());
            let add_modifier = look.modifiers.iter().map(|attribute| attribute.modifier()).collect();
            *self.role(*role) = Style { fg: fg?, bg: bg?, add_modifier, ..Style::new() };
        }
        Ok(())
    }

    fn role(&mut self, role: Role) -> &mut Style {
        match role {
            Role::Base => &mut self.base,
            Role::Muted => &mut self.muted,
            Role::Border => &mut self.border,
            Role::Title => &mut self.title,
            Role::Accent => &mut self.accent,
            Role::Selected => &mut self.selected,
            Role::Good => &mut self.good,
            Role::Bad => &mut self.bad,
            Role::Attention => &mut self.attention,
            Role::Banner => &mut self.banner,
            Role::Code => &mut self.code,
            Role::Added => &mut self.added,
            Role::Removed => &mut self.removed,
        }
    }
}

/// A file that is already in the lineage is passed over, so a user's `dark` can inherit the built-in `dark`.
fn find(name: &str, folder: &Path, lineage: &[(TomlFile, ThemeFile)]) -> Result<TomlFile, ThemeError> {
    let built_in = BUILT_IN
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(name, text)| TomlFile { path: name.into(), text: (*text).into() });
    let users = if folder.is_dir() { TomlFile::read(&folder.join(format!("{name}.toml")))? } else { None };
    let is_circular = users.is_some();
    users
        .into_iter()
        .chain(built_in)
        .find(|source| lineage.iter().all(|(used, _)| used.path != source.path))
        .ok_or_else(|| {
            let own: Vec<String> =
                entries(folder).iter().filter_map(|path| Some(path.file_stem()?.to_str()?.into())).collect();
            let known = BUILT_IN.iter().map(|(name, _)| *name).chain(own.iter().map(String::as_str));
            let message = if is_circular {
                format!("`{name}` inherits from itself")
            } else {
                format!("there is no theme `{name}`; {}", nearest(name, known))
            };
            match lineage.last().and_then(|(source, file)| Some((source, file.inherits.as_ref()?))) {
                Some((source, inherits)) => source.explain(&Fault::at(inherits, message)).into(),
                None => ThemeError::Unknown(message),
            }
        })
}

fn color(name: &Spanned<String>, palette: &BTreeMap<&str, Color>) -> Result<Color, Fault> {
    let text = name.get_ref();
    palette.get(text.as_str()).copied().or(text.parse().ok()).ok_or_else(|| {
        Fault::at(
            name,
            format!("`{text}` is no colour; write #rrggbb, a name such as light-blue, or an entry of the palette"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Theme, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.toml"), text).unwrap();
        Theme::load("mine", folder.path())
            .map_err(|error| error.to_string().replace(folder.path().to_str().unwrap(), ""))
    }

    fn luminance(color: Option<Color>) -> f64 {
        let Some(Color::Rgb(red, green, blue)) = color else { panic!("{color:?} is not a fixed colour") };
        let linear = |channel: u8| ((f64::from(channel) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue)
    }

    #[test]
    fn every_text_colour_has_the_contrast_that_wcag_asks_for() {
        for (name, least) in [("dark", 4.5), ("light", 4.5), ("colorblind", 4.5), ("high-contrast", 7.0)] {
            let theme = Theme::built_in(name);
            let roles = [
                theme.base,
                theme.muted,
                theme.accent,
                theme.good,
                theme.bad,
                theme.attention,
                theme.banner,
                theme.code,
            ];
            for style in roles.into_iter().chain((0..theme.agents.len()).map(|nth| theme.agent(nth))) {
                let [text, ground] = [style.fg, style.bg.or(theme.base.bg)].map(|color| luminance(color) + 0.05);
                assert!(text.max(ground) / text.min(ground) >= least, "{name}: {style:?}");
            }
        }
    }

    #[test]
    fn a_childs_palette_recolours_its_parents_roles() {
        let theme = load("inherits = \"dark\"\n[palette]\ngreen = \"#010203\"").unwrap();
        assert_eq!((theme.good.fg, theme.bad), (Some(Color::Rgb(1, 2, 3)), Theme::built_in("dark").bad));
    }

    #[test]
    fn faults_name_the_line_and_the_mend() {
        assert_eq!(
            load("\ninherits = \"drak\"").unwrap_err(),
            "/mine.toml:2: there is no theme `drak`; did you mean `dark`?"
        );
        assert_eq!(load("inherits = \"mine\"").unwrap_err(), "/mine.toml:1: `mine` inherits from itself");
        assert_eq!(
            load("[roles]\nbaner = {}").unwrap_err(),
            "/mine.toml:2: `baner` is not known here; did you mean `banner`?"
        );
        assert!(
            load("[roles]\n\ngood = { fg = \"grene\" }").unwrap_err().starts_with("/mine.toml:3: `grene` is no colour")
        );
    }
}
