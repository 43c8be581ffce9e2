//! The plugins that a configuration can name with the key `builtin`.

use celld_sandbox::Role;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A plugin that ships in the program. `celld-operator plugin list` shows the settings of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NamedBuiltin {
    /// Render: puts members on a node pool, with a priority, labels and pull Secrets.
    Placement,
    /// Render: applies strategic merge patches to a fleet's objects.
    Patch,
    /// Capacity: the default plugin.
    Capacity,
    /// Capacity: the default plugin, with a minimum number of members during office hours.
    BusinessHours,
    /// Capacity: one member per N resident cells, or per N units of a signal.
    CellsPerMember,
    /// Healing: the default plugin.
    Healing,
    /// Healing: the default plugin, except that a disk which still exists is replaced only in a daily window.
    MaintenanceWindow,
    /// Validation: allowed registries and required labels.
    HouseRules,
}

/// The form in which the program holds a plugin.
pub enum BuiltinCode {
    /// The plugin is the default of this role, which is always loaded.
    DefaultOf(Role),
    /// The plugin is an ordinary component. It is read and compiled only if a binding names it.
    Component(&'static [u8]),
}

macro_rules! component {
    ($name:literal) => {
        BuiltinCode::Component(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")))
    };
}

impl NamedBuiltin {
    /// Returns the plugin's code. This function is never inlined, because each caller would get its own copy.
    #[inline(never)]
    pub fn code(self) -> BuiltinCode {
        match self {
            Self::Capacity => BuiltinCode::DefaultOf(Role::Capacity),
            Self::Healing => BuiltinCode::DefaultOf(Role::Healing),
            Self::Placement => component!("placement"),
            Self::Patch => component!("patch"),
            Self::BusinessHours => component!("business_hours"),
            Self::CellsPerMember => component!("cells_per_member"),
            Self::MaintenanceWindow => component!("maintenance_window"),
            Self::HouseRules => component!("house_rules"),
        }
    }
}
