//! Serde helpers and macros that the resource types share.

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

/// Adds methods that read the metadata of a namespaced resource.
macro_rules! accessors {
    ($type:ident) => {
        impl $type {
            /// Returns the object's name.
            pub fn name(&self) -> &str {
                self.metadata.name.as_deref().unwrap_or_default()
            }

            /// Returns the object's namespace.
            pub fn namespace(&self) -> &str {
                self.metadata.namespace.as_deref().unwrap_or_default()
            }

            /// Returns the object's UID, which is empty until the object is stored.
            pub fn uid(&self) -> &str {
                self.metadata.uid.as_deref().unwrap_or_default()
            }

            /// Returns the value of the label with this key.
            pub fn label(&self, key: &str) -> Option<&str> {
                self.metadata.labels.as_ref()?.get(key).map(String::as_str)
            }

            /// Returns the value of the annotation with this key.
            pub fn annotation(&self, key: &str) -> Option<&str> {
                self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
            }
        }
    };
}
pub(crate) use accessors;
