//! The reasons of conditions and Events. Programs match on their names, so each name is written out and never derived.

/// A reason is one of a fixed set of names that the operator writes to the API.
pub trait Reason: Copy {
    /// Returns the name as it is stored.
    fn as_str(self) -> &'static str;

    /// Returns the reason with this name. A later release, or the Go operator, may have stored an unknown name.
    fn parse(name: &str) -> Option<Self>;
}

/// Declares an enum whose variants each have a stored name. The doc comments are written for users, because
/// `docs/reference/reasons.md` is generated from them.
macro_rules! reasons {
    ($(#[$attribute:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl crate::Reason for $name {
            fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            fn parse(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                crate::Reason::as_str(*self)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_ref())
            }
        }
    };
}
pub(crate) use reasons;
