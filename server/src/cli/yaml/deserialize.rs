//! Deserializes a node into any type. The type of each field decides whether a scalar is a text, a number or a boolean.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeOwned, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor,
};

use super::node::{Content, Node};
use crate::cli::client::InvalidField;

/// How alike a known field must be to a mistyped one, from 0 to 1, to be suggested.
const MIN_SIMILARITY: f64 = 0.6;

impl Node {
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, InvalidField> {
        serde_path_to_error::deserialize(self).map_err(|error| InvalidField {
            field: if error.path().iter().len() == 0 {
                String::new()
            } else {
                error.path().to_string()
            },
            detail: error.into_inner().0,
        })
    }

    /// Returns a scalar trimmed and in lower case, and an empty text for any other node.
    fn normalized(&self) -> String {
        if let Content::Text(text) = &self.content {
            text.trim().to_lowercase()
        } else {
            String::new()
        }
    }
}

/// Says why a value does not fit its field. The message never repeats the value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(String);

impl de::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        // The model's untagged enums describe their forms in a phrase that begins with "expected".
        Self(match message.strip_prefix("expected") {
            Some(forms) => format!("This must be{forms}."),
            None => format!("{message}."),
        })
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(match expected.to_string().as_str() {
            "a string" => "This must be a text. Put it in quotes".to_owned(),
            "a sequence" => "This must be a list, as in [a, b]".to_owned(),
            other if other == "a map" || other.starts_with("struct ") => {
                "This must be a map of `name: value`, with a space after each colon".to_owned()
            }
            other => format!("This must be {other}"),
        })
    }

    fn invalid_value(_: Unexpected, _: &dyn Expected) -> Self {
        Self::custom("This number is out of range")
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("This must be one of {}", known.join(", ")))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        let similarity =
            |other: &str| strsim::normalized_damerau_levenshtein(&field.to_lowercase(), other);
        let nearest = known
            .iter()
            .max_by(|one, other| similarity(one).total_cmp(&similarity(other)));
        Self(
            match nearest.filter(|nearest| similarity(nearest) >= MIN_SIMILARITY) {
                Some(nearest) => format!("There is no such field. Did you mean {nearest}?"),
                None => "There is no such field. `onbeat schema` describes them all.".to_owned(),
            },
        )
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("This lacks `{field}`"))
    }
}

impl<'de> IntoDeserializer<'de, ValueError> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! as_integer {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
            self.deserialize_i64(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match &self.content {
            Content::Null => visitor.visit_unit(),
            Content::Text(text) => visitor.visit_borrowed_str(text),
            Content::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Content::Map(entries) => visitor.visit_map(MapDeserializer::new(
                entries.iter().map(|(key, node)| (&**key, node)),
            )),
        }
    }

    /// A known field without a value counts as absent. An unknown field is passed on, so that it is reported.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        let Content::Map(entries) = &self.content else {
            return Err(de::Error::invalid_type(Unexpected::Other(""), &"a map"));
        };
        let entries = entries.iter().map(|(key, node)| (&**key, node));
        let given = entries
            .filter(|(key, node)| !matches!(node.content, Content::Null) || !fields.contains(key));
        visitor.visit_map(MapDeserializer::new(given))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        if matches!(self.content, Content::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self)
    }

    /// An enum in a definition is one word, in any letter case.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        let word = self.normalized();
        let known = variants
            .iter()
            .find(|known| known.eq_ignore_ascii_case(&word));
        visitor.visit_enum(known.copied().unwrap_or(&word).into_deserializer())
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.normalized().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(de::Error::custom("This must be true or false")),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_i64(
            self.normalized()
                .parse()
                .map_err(|_| de::Error::custom("This must be a whole number"))?,
        )
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_f64(
            self.normalized()
                .parse()
                .map_err(|_| de::Error::custom("This must be a number"))?,
        )
    }

    as_integer!(deserialize_i32 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}
