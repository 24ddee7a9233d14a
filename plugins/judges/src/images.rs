//! The images in what a judge is shown. As text they would only cost tokens.

use crate::material::Section;

const FORMATS: [&str; 5] = ["png", "jpeg", "jpg", "gif", "webp"];
/// How each format's files start, in base64. Anthropic's and Gemini's messages hold images without a URL around them.
const STARTS: [(&str, &str); 4] = [("iVBORw0KGgo", "png"), ("/9j/", "jpeg"), ("R0lGOD", "gif"), ("UklGR", "webp")];
/// The smallest file of any of them has more.
const MIN_BASE64_BYTES: usize = 40;

/// Takes each image out of `sections`, leaves its number there, and returns their `data:` URLs.
pub fn take(sections: &mut [Section]) -> Vec<String> {
    let mut images = Vec::new();
    for (_, text) in sections {
        let mut from = 0;
        while let Some((place, url)) = next(text, from) {
            let number = images.iter().position(|known| *known == url).unwrap_or(images.len()) + 1;
            if number > images.len() {
                images.push(url);
            }
            let mention = format!("[attached image {number}]");
            from = place.start + mention.len();
            text.replace_range(place, &mention);
        }
    }
    images
}

/// The place and the URL of the first image that starts at `from` or later.
fn next(text: &str, from: usize) -> Option<(std::ops::Range<usize>, String)> {
    text[from..].match_indices("data").find_map(|(at, _)| {
        let after = from + at + "data".len();
        let (start, data_start) = match text[after..].strip_prefix(":image/") {
            Some(rest) => {
                let format = FORMATS.iter().find(|format| rest.starts_with(**format))?;
                (from + at, text.len() - rest[format.len()..].strip_prefix(";base64,")?.len())
            }
            None => {
                let value = text[after..].strip_prefix("\":")?.trim_start_matches(' ').strip_prefix('"')?;
                (text.len() - value.len(), text.len() - value.len())
            }
        };
        let rest = &text[data_start..];
        let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count();
        let data = &rest[..length];
        let (_, format) = STARTS.iter().find(|(start, _)| data.starts_with(start))?;
        // A WAV file starts as a WebP file does.
        let is_image = length >= MIN_BASE64_BYTES && length % 4 == 0 && (*format != "webp" || &data[12..16] == "RUJQ");
        is_image.then(|| (start..data_start + length, format!("data:image/{format};base64,{data}")))
    })
}
