use serde::{Deserialize, Serialize};

/// A language in which schedules are put into words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh-CN", alias = "zh", alias = "zh-cn", alias = "zh_CN")]
    SimplifiedChinese,
    #[serde(rename = "zh-TW", alias = "zh-tw", alias = "zh_TW")]
    TraditionalChinese,
}
