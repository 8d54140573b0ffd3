"""The names that people give their columns."""

import re
from functools import lru_cache
from typing import Any

from farz.text.folding import fold_name

_LONGEST_NAME = 200
"""A longer cell is a patient's text, and not worth normalising as a possible column name."""
_PLAIN_NAME_WORDS, _PLAIN_NAME_CHARACTERS = 4, 40
_NUMBER_OR_ADDRESS = re.compile(r"\d{3}|@|^[\W\d]+$")


def name_key(name: Any) -> str:
    """A column's name without case, spacing, decoration or the Arabic article."""
    text = "" if name is None else str(name)
    return _name_key(text) if len(text) < _LONGEST_NAME else ""


_name_key = lru_cache(maxsize=1024)(fold_name)


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(name_key, names.split(",")))


USUAL = {
    "text": _keys(
        "text,texts,question,questions,question text,query,message,sentence,consultation,content,complaint,"
        "النص,السؤال,نص السؤال,سؤال المريض,الأسئلة,الاستشارة,الاستفسار,الشكوى,الرسالة,متن"
    ),
    "answer": _keys(
        "answer,answers,answer text,reply,response,doctor answer,"
        "الجواب,الإجابة,الرد,نص الجواب,نص الإجابة,رد الطبيب,جواب الطبيب,إجابة الطبيب,پاسخ"
    ),
    "label": _keys("label,labels,label id,target,التسمية,الوسم"),
    "category": _keys(
        "category,class,specialty,speciality,department,intent,topic,التخصص,الاختصاص,التصنيف,الفئة,الصنف,القسم"
    ),
    "id": _keys("id,question id,case id,row id,المعرف,الرقم,رقم السؤال,رقم الحالة"),
}
"""By role. Two of these in one table are ambiguous."""
LESS_USUAL = {
    "text": _keys(
        "patient question,question body,consultation text,message text,complaint text,"
        "نص الاستشارة,نص الاستفسار,نص الشكوى,نص الرسالة,استشارة المريض,شكوى المريض,تفاصيل السؤال"
    ),
    "category": _keys("categories,specialties,specialities,التخصصات,التصنيفات"),
}
"""These count only where a table has none of the usual names."""
PATIENT = _keys("patient,patient id,patient no,patient number,group,mrn,المريض,رقم المريض,معرف المريض,رقم الملف")
AGE, SEX = "age", "sex"
_CONTEXT_NAMES = {
    AGE: _keys("age,patient age,age years,age group,العمر,السن,عمر المريض,الفئة العمرية"),
    SEX: _keys("sex,gender,patient sex,patient gender,الجنس,النوع,جنس المريض"),
}
_KNOWN = frozenset().union(
    *USUAL.values(),
    *LESS_USUAL.values(),
    *_CONTEXT_NAMES.values(),
    PATIENT,
    _keys(
        "title,body,subject,description,details,name,date,status,type,ticket,notes,comment,post,input,data,clinic,"
        "العنوان,الموضوع,الوصف,التفاصيل,الاسم,التاريخ,الحالة,ملاحظات,المحتوى,العيادة,رقم التذكرة"
    ),
)


def context_key(name: Any) -> str:
    """Equal for two names of one kind of context, such as "Age" and "العمر"."""
    key = name_key(name)
    return next((usual for usual, names in _CONTEXT_NAMES.items() if key in names), key or str(name))


def same_context(name: str, other: str) -> bool:
    return context_key(name) == context_key(other)


def is_plain_name(cell: Any) -> bool:
    """Whether it is short, and has no number or address that could be a patient's."""
    is_short = isinstance(cell, str) and len(cell) <= _PLAIN_NAME_CHARACTERS and len(cell.split()) <= _PLAIN_NAME_WORDS
    return is_short and not _NUMBER_OR_ADDRESS.search(cell)


def is_known_name(cell: Any) -> bool:
    return name_key(cell) in _KNOWN
