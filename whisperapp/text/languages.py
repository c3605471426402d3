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
    pa:Panjabi ps:Pushto si:Sinhalese ca:Valencian jw:jv he:iw no:nb no:nob zh:cmn tl:fil tl:Filipino fa:Farsi
"""
# ISO 639-2's terminology codes, and the bibliographic ones that differ from them. Cantonese's is from ISO 639-3.
_TERMINOLOGY = """
    af:afr am:amh ar:ara as:asm az:aze ba:bak be:bel bg:bul bn:ben bo:bod br:bre bs:bos ca:cat cs:ces cy:cym da:dan
    de:deu el:ell en:eng es:spa et:est eu:eus fa:fas fi:fin fo:fao fr:fra gl:glg gu:guj ha:hau haw:haw he:heb hi:hin
    hr:hrv ht:hat hu:hun hy:hye id:ind is:isl it:ita ja:jpn jw:jav ka:kat kk:kaz km:khm kn:kan ko:kor la:lat lb:ltz
    ln:lin lo:lao lt:lit lv:lav mg:mlg mi:mri mk:mkd ml:mal mn:mon mr:mar ms:msa mt:mlt my:mya ne:nep nl:nld nn:nno
    no:nor oc:oci pa:pan pl:pol ps:pus pt:por ro:ron ru:rus sa:san sd:snd si:sin sk:slk sl:slv sn:sna so:som sq:sqi
    sr:srp su:sun sv:swe sw:swa ta:tam te:tel tg:tgk th:tha tk:tuk tl:tgl tr:tur tt:tat uk:ukr ur:urd uz:uzb vi:vie
    yi:yid yo:yor yue:yue zh:zho
"""
_BIBLIOGRAPHIC = """
    bo:tib cs:cze cy:wel de:ger el:gre eu:baq fa:per fr:fre hy:arm is:ice ka:geo mi:mao mk:mac ms:may my:bur nl:dut
    ro:rum sk:slo sq:alb zh:chi
"""
_CHINESE_SCRIPTS = {
    "hans": "Hans",
    "cn": "Hans",
    "sg": "Hans",
    "hant": "Hant",
    "tw": "Hant",
    "hk": "Hant",
    "mo": "Hant",
}


def _pairs(table: str) -> list[list[str]]:
    return [entry.replace("_", " ").split(":") for entry in table.split()]


LANGUAGES = dict(_pairs(_NAMES))
_SPELLINGS = _pairs(_NAMES + _ALIASES + _TERMINOLOGY + _BIBLIOGRAPHIC)
_CODES = {spelling.lower(): code for code, name in _SPELLINGS for spelling in (code, name)}
_THREE_LETTERS = {False: dict(_pairs(_TERMINOLOGY)), True: dict(_pairs(_TERMINOLOGY + _BIBLIOGRAPHIC))}


def find_language(tag: str) -> str | None:
    """The code for a name, or a code of two or three letters, in any case; a region, as in pt-BR, is dropped."""
    return _CODES.get(_subtags(tag)[0])


def language_code(language: str) -> str:
    """Like `find_language`, for a language that a user chose: an unknown one is an error."""
    if code := find_language(language):
        return code
    raise OptionError(f"unknown language {language!r:.40}: give a code such as 'fr' or a name such as 'French'")


def three_letter_code(language: str, *, bibliographic: bool = False) -> str:
    """The ISO 639-2 code: German is `deu`, as MP4 writes it, or bibliographic `ger`, as Matroska and QuickTime do."""
    return _THREE_LETTERS[bibliographic][language_code(language)]


def chinese_script(tag: str) -> str | None:
    """Hans or Hant, if a Chinese language's tag names a script or a region. The script comes first, so it decides."""
    scripts = (_CHINESE_SCRIPTS[subtag] for subtag in _subtags(tag)[1:] if subtag in _CHINESE_SCRIPTS)
    return next(scripts, None) if find_language(tag) in ("zh", "yue") else None


def _subtags(tag: str) -> list[str]:
    return tag.strip().lower().replace("_", "-").split("-")
