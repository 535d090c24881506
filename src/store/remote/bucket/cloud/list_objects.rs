//! S3's `ListObjectsV2`, which Google's XML API speaks too.

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{Entry, Page, Parameter};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListBucketResult {
    is_truncated: bool,
    #[serde(default)]
    next_continuation_token: String,
    key_count: Option<usize>,
    #[serde(default)]
    encoding_type: String,
    #[serde(default)]
    contents: Vec<Contents>,
    #[serde(default)]
    common_prefixes: Vec<CommonPrefix>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Contents {
    key: String,
    size: u64,
    #[serde(default)]
    e_tag: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CommonPrefix {
    prefix: String,
}

pub(super) fn query<'a>(prefix: &'a str, token: Option<&'a str>) -> Vec<Parameter<'a>> {
    vec![
        ("list-type", "2"),
        ("delimiter", "/"),
        ("prefix", prefix),
        ("continuation-token", token.unwrap_or_default()),
    ]
}

pub(super) fn parse(xml: &str) -> Option<Page> {
    let result: ListBucketResult = quick_xml::de::from_str(xml).ok()?;
    let next = Some(result.next_continuation_token).filter(|token| !token.is_empty());
    let count = result.contents.len() + result.common_prefixes.len();
    let lacks_keys = result.key_count.is_some_and(|stated| stated > count);
    if lacks_keys || (result.is_truncated && next.is_none()) {
        return None;
    }

    // A server may ignore a request to escape the keys.
    let unescape = |key: String| match result.encoding_type.as_str() {
        "url" => decode_form_value(&key),
        _ => Some(key),
    };
    let mut objects = Vec::new();
    for object in result.contents {
        let key = unescape(object.key)?;
        objects.push(Entry::new(key, object.size, &object.e_tag));
    }
    let mut prefixes = Vec::new();
    for common in result.common_prefixes {
        prefixes.push(unescape(common.prefix)?);
    }
    Some(Page {
        objects,
        prefixes,
        next,
    })
}

/// S3 escapes as a form does: a space is `+`, and a plus is `%2B`.
fn decode_form_value(text: &str) -> Option<String> {
    let text = text.replace('+', " ");
    Some(percent_decode_str(&text).decode_utf8().ok()?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "<?xml version=\"1.0\"?>\n<ListBucketResult>\
        <IsTruncated>false</IsTruncated>\
        <Contents><Key> a+b&amp;%41 </Key><Size>1</Size><ETag>&quot;e&quot;</ETag></Contents>\
        <CommonPrefixes><Prefix>b/</Prefix></CommonPrefixes>\
        <Contents><Key>c</Key><Size>2</Size></Contents>\
        </ListBucketResult>";

    #[test]
    fn a_key_is_unescaped_only_if_the_page_says_so() {
        let escaped = PAGE.replace("<IsTr", "<EncodingType>url</EncodingType><IsTr");

        assert_eq!(parse(PAGE).unwrap().objects[0].key, " a+b&%41 ");
        assert_eq!(parse(&escaped).unwrap().objects[0].key, " a b&A ");
    }

    #[test]
    fn a_page_that_is_cut_anywhere_is_refused() {
        for len in 0..PAGE.len() {
            assert!(parse(&PAGE[..len]).is_none(), "{}", &PAGE[..len]);
        }
    }

    #[test]
    fn a_page_that_lacks_what_it_promises_is_refused() {
        assert!(parse(&PAGE.replace("false", "true")).is_none());
        assert!(parse(&PAGE.replace("<IsTr", "<KeyCount>4</KeyCount><IsTr")).is_none());
        assert!(parse("<html><body>Sign in</body></html>").is_none());
    }
}
