//! An image within a message. It holds its bytes, and so no address that a provider would fetch.

use serde_json::Value;

const FORMATS: [&str; 4] = ["png", "jpeg", "gif", "webp"];
const FORM: &str = "an image must be a `data:` URL of a PNG, JPEG, GIF or WebP file in base64";

#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub format: &'static str,
    /// In base64.
    pub data: String,
}

impl Image {
    /// The image in a part of a message, in OpenAI's forms or Anthropic's. Nothing, if the part is of another kind.
    pub fn in_part(part: &Value) -> Option<Result<Self, &'static str>> {
        if let Some(source) = part.get("source").filter(|_| part["type"] == "image") {
            let image = source["media_type"].as_str().zip(source["data"].as_str());
            return Some(image.and_then(|(media_type, data)| Self::new(media_type, data)).ok_or(FORM));
        }
        let url = part.get("image_url")?;
        Some(Self::parse(url.get("url").unwrap_or(url).as_str().unwrap_or_default()))
    }

    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let parts = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        parts.and_then(|(media_type, data)| Self::new(media_type, data)).ok_or(FORM)
    }

    fn new(media_type: &str, data: &str) -> Option<Self> {
        let format = media_type.strip_prefix("image/")?.replace("jpg", "jpeg");
        let is_base64 = data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let format = FORMATS.into_iter().find(|known| *known == format)?;
        is_base64.then(|| Self { format, data: data.to_owned() })
    }

    pub fn media_type(&self) -> String {
        format!("image/{}", self.format)
    }

    pub fn url(&self) -> String {
        format!("data:image/{};base64,{}", self.format, self.data)
    }
}
