"""Infer a column's role from its name."""

import re


def _compile_regex_union(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()), re.IGNORECASE)


_ID = _compile_regex_union(
    r"(.*[\s_.-])?(id|code|zip|phone) id[\s_].* (?-i:.*[a-z](I[dD]|Code)) index idx "
    r"(.*[\s_.])?no\.? nº postcode zipcode código matrícula [编序学]号 번호 학번"
)
_COUNTER = _compile_regex_union(
    r"n \# i nr\.? s/n num(ber)? rows?(names?)? obs\w* serial rank "
    r"student subject patient participant respondent case sample record"
)
_QUANTITY = _compile_regex_union(
    r"x\d* t time hours? hrs days? weeks? months? years? age dose experience level epochs? steps? "
    r"horas? dias? meses mês anos? idade tempo 年份? 天数? 时间 小时 연도 시간 나이"
)
_SPLIT = _compile_regex_union(
    r"(is[\s_.]?)?(train(ing)?|test|val(id(ation)?)?)([\s_.]?(set|flag))? "
    r"split (k|cv)?[\s_.]?fold set treino"
)
_QUALITY_FLAG = _compile_regex_union(
    r"flag (.*[\s_.-])?(q[ac]|q(ual(ity)?)?[\s_.-]?flag)([\s_.-].*)?"
)
_SITE = _compile_regex_union(
    r"(station|stn|site|sensor|device|store|estação)([\s_.-]?(num(ber)?|nr))?"
)
_TARGET = _compile_regex_union("y target label class classe alvo 标签 类别 레이블")
_OUTCOME = _compile_regex_union(
    "price score grade final sales salary wage charges profit revenue mpg yield quality result "
    "close output outcome response species survived diagnosis admitted "
    "pre[çc]o precio nota vendas sal[áa]rio 价格 房价 成绩 가격 점수"
)


def is_id_name(name: str) -> bool:
    """Return whether `name` denotes an identifier or a code, such as "user_id" or "zip"."""
    return _ID.fullmatch(name) is not None


def is_counter_name(name: str) -> bool:
    """Return whether `name` denotes a row counter, such as "n" or "subject"."""
    return _COUNTER.fullmatch(name) is not None


def is_split_flag_name(name: str) -> bool:
    """Return whether `name` denotes a train/test flag or a fold index."""
    return _SPLIT.fullmatch(name) is not None


def is_quality_flag_name(name: str) -> bool:
    """Return whether `name` denotes a quality-control flag."""
    return _QUALITY_FLAG.fullmatch(name) is not None


def is_site_name(name: str) -> bool:
    """Return whether `name` denotes a site, such as a station, whose id repeats across rows."""
    return _SITE.fullmatch(name) is not None


def is_quantity_name(name: str) -> bool:
    """Return whether `name` denotes a quantity, such as hours, whose values may be 1, 2, 3."""
    return any(map(_QUANTITY.fullmatch, _split_words(name)))


def is_target_name(name: str) -> bool:
    """Return whether `name` explicitly denotes the target, such as "y" or "label"."""
    return _TARGET.fullmatch(name) is not None


def is_outcome_name(name: str) -> bool:
    """Return whether `name` denotes a common target, such as a price or a score."""
    return any(map(_OUTCOME.fullmatch, _split_words(name)))


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1 \2", name))
