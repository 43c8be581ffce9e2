//! Serde hooks that the resource types name in their attributes.

pub fn int<const N: i32>() -> i32 {
    N
}

pub fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Makes a type a Kubernetes resource, for `k8s-openapi` and through it for `kube`.
macro_rules! resource {
    ($type:ident, $plural:literal, $scope:ident $(, $status:ident)?) => {
        impl k8s_openapi::Resource for $type {
            const API_VERSION: &'static str = crate::API_VERSION;
            const GROUP: &'static str = crate::GROUP;
            const KIND: &'static str = stringify!($type);
            const VERSION: &'static str = crate::VERSION;
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $type {
            type Ty = ObjectMeta;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap as _;
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("apiVersion", crate::API_VERSION)?;
                map.serialize_entry("kind", stringify!($type))?;
                map.serialize_entry("metadata", &self.metadata)?;
                map.serialize_entry("spec", &self.spec)?;
                $(if let Some(status) = &self.$status {
                    map.serialize_entry("status", status)?;
                })?
                map.end()
            }
        }
    };
}
pub(crate) use resource;

/// Gives a namespaced resource short ways to its metadata.
macro_rules! accessors {
    ($type:ident) => {
        impl $type {
            /// Its name.
            pub fn name(&self) -> &str {
                self.metadata.name.as_deref().unwrap_or_default()
            }

            /// Its namespace.
            pub fn namespace(&self) -> &str {
                self.metadata.namespace.as_deref().unwrap_or_default()
            }

            /// Its UID; empty until it is stored.
            pub fn uid(&self) -> &str {
                self.metadata.uid.as_deref().unwrap_or_default()
            }

            /// The value of one of its labels.
            pub fn label(&self, key: &str) -> Option<&str> {
                self.metadata.labels.as_ref()?.get(key).map(String::as_str)
            }

            /// The value of one of its annotations.
            pub fn annotation(&self, key: &str) -> Option<&str> {
                self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
            }
        }
    };
}
pub(crate) use accessors;
