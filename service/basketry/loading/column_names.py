"""What a column's name suggests. Names only decide what the data leaves open."""

import re

_ORDER = (
    "order|invoice|transaction|txn|trans|basket|receipt|ticket|session|visit|cart|bill|check|sale"
    "|bon|kassenbon|beleg|bestell(ung)?|auftrag|rechnung|commande|facture|pedido|factura|ordine"
)
_PERSON = "member|customer|cust|user|client|buyer|shopper|household|kunden?|cliente"
_ITEM = "(line ?)?item|produ(?:[ck]t|cto|to|it)|arti(?:cle|kel|culo|colo)|goods"
_ID = "id|n|no|nr|num|number|nummer|key|ref|reference|code|uuid|guid"

# From the strongest to the weakest.
_KEYS = (
    rf"tid|({_ORDER})s? ?({_ID}|name)?|.*\b({_ORDER})s? ?({_ID})",
    rf"({_ID}) (\w\w )?({_ORDER})|({_ORDER}).* ({_ID})",
    rf"(.* )?({_PERSON})s? ?({_ID}|name)?",
)
_ITEMS = (
    rf"(.* )?({_ITEM}) ?(name|title|desc\w*)|description|d[eé]signation|.*bezeichnung",
    rf"(menu )?({_ITEM})s?",
    rf".*({_ITEM}|sku|code|title|upc|ean|asin).*",
)
_MEASURE = re.compile(
    r"\b(quantity|qty|price|amount|total|subtotal|cost|tax|discount|sales|fee|tip|weight|count"
    r"|menge|preis|prix|precio|cantidad)s?$|^quantity"
)
_PLACE = re.compile(rf"(store|shop|branch|outlet|location|till|register|filiale) ?({_ID}|name)?")
_ROW_NUMBER = re.compile(r"|unnamed 0|index|index level 0|t?id|no|basket id|column1")
_ANY_ID = re.compile(rf"(.* )?(t?id|no|number)|({_ORDER}) ?({_ID})?")
_SLOT = re.compile(rf"(({_ITEM})s?( ?(name|list|id|code))?|sku|col|column|unnamed|v|x)( s)?|basket")
HEADING = re.compile(r"\b(items?|products?|articles?|transactions?|baskets?|id)\b(?! *\d)", re.I)

PERSON_RANK = 1


def words_of(name: str) -> str:
    """In lower case, with one space between them.

    >>> words_of("InvoiceNo"), words_of("order_id"), words_of("Order #")
    ('invoice no', 'order id', 'order')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def stem_of(name: str) -> str:
    """What `item 1` and `item 2` share."""
    return words_of(re.sub(r"\d+", " ", name))


def key_rank(name: str) -> int:
    """3 or 2 for an order's id, 1 for a person's, and else 0."""
    return 0 if re.search(rf"\b({_ITEM}|line)\b", words_of(name)) else _rank(_KEYS, name)


def is_order_key(name: str) -> bool:
    return key_rank(name) > PERSON_RANK


def item_rank(name: str) -> int:
    return _rank(_ITEMS, name)


def field_rank(name: str) -> int:
    """As an item, of a field in the record of an order's line."""
    return 2 if name.lower() in ("name", "title") else item_rank(name)


def is_measure(name: str) -> bool:
    return _MEASURE.search(words_of(name)) is not None


def is_place(name: str) -> bool:
    return _PLACE.fullmatch(words_of(name)) is not None


def is_row_number(name: str) -> bool:
    return _ROW_NUMBER.fullmatch(words_of(name)) is not None


def is_id(name: str) -> bool:
    return is_row_number(name) or _ANY_ID.fullmatch(words_of(name)) is not None


def is_slot(name: str) -> bool:
    return _SLOT.fullmatch(stem_of(name)) is not None


def _rank(patterns: tuple[str, ...], name: str) -> int:
    words = words_of(name)
    matches = (at for at, pattern in enumerate(patterns) if re.fullmatch(pattern, words))
    return len(patterns) - next(matches, len(patterns))
