//! Reads a component's imports and exports without compiling the component.

use wasmparser::{Parser, Payload};

use crate::{LoadError, Role};

/// The version of `celld:policy` that this program has.
pub const WIT_VERSION: &str = "1.0.0";
/// The most imports, and the most exports, that are kept. No real component has this many.
const MAX_NAMES: usize = 200;

/// The names of a component's imports and exports, made safe to show.
#[derive(Clone, Debug, Default)]
pub struct ComponentInfo {
    /// The names that the component imports.
    pub imports: Vec<String>,
    /// The names that the component exports.
    pub exports: Vec<String>,
}

impl ComponentInfo {
    /// Reads the imports and exports. Fails if the bytes are not a component.
    pub fn read(bytes: &[u8]) -> Result<Self, LoadError> {
        match bytes {
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] => {
                Self::parse(bytes).map_err(|error| LoadError::Invalid(celld_text::clean(error.message(), 200)))
            }
            _ => Err(LoadError::NotWasm),
        }
    }

    fn parse(bytes: &[u8]) -> wasmparser::Result<Self> {
        let mut info = Self::default();
        let mut depth = 0_usize;
        let add = |names: &mut Vec<String>, name: &str| {
            if names.len() < MAX_NAMES {
                names.push(celld_text::clean(name, 200));
            }
        };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        add(&mut info.imports, import?.name.name);
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        add(&mut info.exports, export?.name.name);
                    }
                }
                _ => {}
            }
        }
        Ok(info)
    }

    /// Returns the roles that the component exports, in any version of the WIT.
    pub fn roles(&self) -> Vec<Role> {
        Role::ALL.into_iter().filter(|role| self.interfaces().any(|(name, _)| name == role.to_string())).collect()
    }

    /// Returns the newest version of `celld:policy` that the component exports.
    pub fn wit_version(&self) -> Option<&str> {
        self.interfaces().map(|(_, version)| version).max_by_key(|version| major_minor(version))
    }

    /// Fails if the component exports no role, or uses a version of the WIT that this program does not support.
    pub fn check(&self) -> Result<(), LoadError> {
        match self.wit_version() {
            Some(version) if major_minor(version) > major_minor(WIT_VERSION) => {
                Err(LoadError::NewerWit(version.to_owned()))
            }
            Some(version) if major_minor(version).0 == major_minor(WIT_VERSION).0 && !self.roles().is_empty() => Ok(()),
            _ => Err(self.wrong_world()),
        }
    }

    pub(crate) fn wrong_world(&self) -> LoadError {
        LoadError::WrongWorld(if self.exports.is_empty() {
            "nothing".into()
        } else {
            celld_text::clean(&self.exports.join(", "), 200)
        })
    }

    fn interfaces(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exports.iter().filter_map(|name| name.strip_prefix("celld:policy/")?.split_once('@'))
    }
}

/// Returns the major and minor numbers of a version. A patch version changes only documentation.
fn major_minor(version: &str) -> (u64, u64) {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or_default());
    (numbers.next().unwrap_or_default(), numbers.next().unwrap_or_default())
}
