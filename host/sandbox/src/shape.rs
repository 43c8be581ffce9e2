//! What a component imports and exports, read without compiling it.

use wasmparser::{Parser, Payload};

use crate::{LoadError, Role};

/// The version of `celld:policy` that this program has.
pub const WIT_VERSION: &str = "1.0.0";
/// More than any real component has.
const MAX_NAMES: usize = 200;

/// The outside of a component. The names are cleaned.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// What it needs.
    pub imports: Vec<String>,
    /// What it offers.
    pub exports: Vec<String>,
}

impl Shape {
    /// Fails for anything but a component.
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
        let (mut shape, mut depth) = (Self::default(), 0_usize);
        let add = |names: &mut Vec<String>, name| {
            names.extend((names.len() < MAX_NAMES).then(|| celld_text::clean(name, 200)))
        };
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    imports
                        .into_iter()
                        .try_for_each(|import| import.map(|import| add(&mut shape.imports, import.name.name)))?;
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    exports
                        .into_iter()
                        .try_for_each(|export| export.map(|export| add(&mut shape.exports, export.name.name)))?;
                }
                _ => {}
            }
        }
        Ok(shape)
    }

    /// The roles that it claims, in any version.
    pub fn roles(&self) -> Vec<Role> {
        Role::ALL.into_iter().filter(|role| self.interfaces().any(|(name, _)| name == role.to_string())).collect()
    }

    /// The newest version of `celld:policy` that it exports.
    pub fn wit_version(&self) -> Option<&str> {
        self.interfaces().map(|(_, version)| version).max_by_key(|version| series(version))
    }

    /// Fails if it is of another world, or of a WIT that this program does not have.
    pub fn check(&self) -> Result<(), LoadError> {
        match self.wit_version() {
            Some(version) if series(version) > series(WIT_VERSION) => Err(LoadError::NewerWit(version.to_owned())),
            Some(version) if series(version).0 == series(WIT_VERSION).0 && !self.roles().is_empty() => Ok(()),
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

/// The major and the minor number. A patch changes only documentation.
fn series(version: &str) -> (u64, u64) {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or_default());
    (numbers.next().unwrap_or_default(), numbers.next().unwrap_or_default())
}
