//! The input and the answer of a call, in any role.

use celld_sandbox::{Call, Plugin, Role, capacity, healing, render, validation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The input of one role.
pub trait Input: Clone {
    /// The role.
    const ROLE: Role;
    /// What it answers with.
    type Answer: Clone;

    /// Makes the call.
    fn put_to(&self, plugin: &Plugin) -> Call<Self::Answer>;

    /// Joins it to its answer.
    fn with(self, answer: Option<Self::Answer>) -> Exchange;
}

macro_rules! roles {
    ($($role:ident: $input:ty => $method:ident => $answer:ty),*) => {
        /// An input with its answer, if the plugin gave one. The fields are those of the WIT, with underscores.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "role", rename_all = "lowercase")]
        #[allow(missing_docs)]
        pub enum Exchange {
            $($role { input: $input, answer: Option<$answer> }),*
        }

        impl Exchange {
            /// The role.
            pub fn role(&self) -> Role {
                match self { $(Self::$role { .. } => Role::$role),* }
            }

            /// The plugin's settings.
            pub fn settings(&self) -> &str {
                match self { $(Self::$role { input, .. } => &input.settings),* }
            }

            /// Gives the answer as JSON, which is null if the plugin gave none.
pub fn answer(&self) -> Value {
                match self { $(Self::$role { answer, .. } => json!(answer)),* }
            }
        }

        $(impl Input for $input {
            const ROLE: Role = Role::$role;
            type Answer = $answer;

            fn put_to(&self, plugin: &Plugin) -> Call<$answer> {
                plugin.$method(self)
            }

            fn with(self, answer: Option<$answer>) -> Exchange {
                Exchange::$role { input: self, answer }
            }
        })*
    };
}

roles!(
    Render: render::Input => render => Vec<String>,
    Capacity: capacity::Input => capacity => capacity::Decision,
    Healing: healing::Input => healing => healing::Decision,
    Validation: validation::Input => validate => Vec<validation::Finding>
);

impl Exchange {
    /// The object that it is about, as JSON.
    pub fn object(&self) -> &str {
        match self {
            Self::Render { input, .. } => &input.fleet,
            Self::Capacity { input, .. } => &input.fleet,
            Self::Healing { input, .. } => &input.fleet,
            Self::Validation { input, .. } => &input.object,
        }
    }
}
