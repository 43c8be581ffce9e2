//! The input and the answer of a call, in any role.

use celld_sandbox::{Call, Plugin, Role, capacity, healing, render, validation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The input of one role.
pub trait Input: Clone {
    /// The role that takes this input.
    const ROLE: Role;
    /// The type that a plugin returns for this input.
    type Answer: Clone;

    /// Calls the plugin with this input.
    fn call_plugin(&self, plugin: &Plugin) -> Call<Self::Answer>;

    /// Pairs this input with the plugin's answer.
    fn with_answer(self, answer: Option<Self::Answer>) -> Exchange;
}

macro_rules! roles {
    ($($role:ident: $input:ty => $method:ident => $answer:ty),*) => {
        /// An input with its answer, if the plugin returned one. The fields are those of the WIT, with underscores.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "role", rename_all = "lowercase")]
        #[allow(missing_docs)]
        pub enum Exchange {
            $($role { input: $input, answer: Option<$answer> }),*
        }

        impl Exchange {
            /// Returns the role in which the plugin was called.
            pub fn role(&self) -> Role {
                match self { $(Self::$role { .. } => Role::$role),* }
            }

            /// Returns the plugin's settings.
            pub fn settings(&self) -> &str {
                match self { $(Self::$role { input, .. } => &input.settings),* }
            }

            /// Returns the answer as JSON, which is null if the call failed.
            pub fn answer(&self) -> Value {
                match self { $(Self::$role { answer, .. } => json!(answer)),* }
            }
        }

        $(impl Input for $input {
            const ROLE: Role = Role::$role;
            type Answer = $answer;

            fn call_plugin(&self, plugin: &Plugin) -> Call<$answer> {
                plugin.$method(self)
            }

            fn with_answer(self, answer: Option<$answer>) -> Exchange {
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
    /// Returns the object that the call is about, as JSON.
    pub fn object(&self) -> &str {
        match self {
            Self::Render { input, .. } => &input.fleet,
            Self::Capacity { input, .. } => &input.fleet,
            Self::Healing { input, .. } => &input.fleet,
            Self::Validation { input, .. } => &input.object,
        }
    }
}
