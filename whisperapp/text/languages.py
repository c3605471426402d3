"""The languages that Whisper knows, by code and by name."""

from ..errors import OptionError

_NAMES = """
    af:Afrikaans am:Amharic ar:Arabic as:Assamese az:Azerbaijani ba:Bashkir be:Belarusian bg:Bulgarian
    bn:Bengali bo:Tibetan br:Breton bs:Bosnian ca:Catalan cs:Czech cy:Welsh da:Danish de:German el:Greek
    en:English es:Spanish et:Estonian eu:Basque fa:Persian fi:Finnish fo:Faroese fr:French gl:Galician
    gu:Gujarati ha:Hausa haw:Hawaiian he:Hebrew hi:Hindi hr:Croatian ht:Haitian_Creole hu:Hungarian hy:Armenian
    id:Indonesian is:Icelandic it:Italian ja:Japanese jw:Javanese ka:Georgian kk:Kazakh km:Khmer kn:Kannada
    ko:Korean la:Latin lb:Luxembourgish ln:Lingala lo:Lao lt:Lithuanian lv:Latvian mg:Malagasy mi:Maori
    mk:Macedonian ml:Malayalam mn:Mongolian mr:Marathi ms:Malay mt:Maltese my:Myanmar ne:Nepali nl:Dutch
    nn:Nynorsk no:Norwegian oc:Occitan pa:Punjabi pl:Polish ps:Pashto pt:Portuguese ro:Romanian ru:Russian
    sa:Sanskrit sd:Sindhi si:Sinhala sk:Slovak sl:Slovenian sn:Shona so:Somali sq:Albanian sr:Serbian
    su:Sundanese sv:Swedish sw:Swahili ta:Tamil te:Telugu tg:Tajik th:Thai tk:Turkmen tl:Tagalog tr:Turkish
    tt:Tatar uk:Ukrainian ur:Urdu uz:Uzbek vi:Vietnamese yi:Yiddish yo:Yoruba yue:Cantonese zh:Chinese
"""
_ALIASES = """
    my:Burmese es:Castilian nl:Flemish ht:Haitian lb:Letzeburgesch zh:Mandarin ro:Moldavian ro:Moldovan
    pa:Panjabi ps:Pushto si:Sinhalese ca:Valencian jw:jv he:iw no:nb tl:fil tl:Filipino fa:Farsi
"""


def _pairs(table: str) -> list[list[str]]:
    return [entry.replace("_", " ").split(":") for entry in table.split()]


LANGUAGES = dict(_pairs(_NAMES))
_CODES = {spelling.lower(): code for code, name in _pairs(_NAMES + _ALIASES) for spelling in (code, name)}


def language_code(language: str) -> str:
    """The code for a code or name in any case; a region, as in pt-BR, is dropped."""
    spelling = language.strip().lower().replace("_", "-").partition("-")[0]
    if spelling not in _CODES:
        raise OptionError(f"unknown language {language!r:.40}: give a code such as 'fr' or a name such as 'French'")
    return _CODES[spelling]
