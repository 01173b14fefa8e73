// A number input drops a comma, so 0,02 would become 2. Convert the comma to a decimal point.
// Before exactly three digits, treat it as a thousands separator instead if the locale writes 1,000,
// or if the input is for integers. In an integer input, the same applies to a point.
if (!window.readsDecimalCommas) {
  window.readsDecimalCommas = true;
  const isCommaGrouping = new Intl.NumberFormat(navigator.language).format(1.5).includes(".");
  let mayGroup = false; // whether the separator that was typed last may be a thousands separator
  let grouped = null; // the last rewrite of the input: { before, after }
  let isEditing = false;

  const insertText = (input, text, replacesAll) => {
    isEditing = true;
    if (replacesAll) input.select();
    document.execCommand("insertText", false, text);
    isEditing = false;
  };
  const groupThousands = (input) => {
    const [, integerPart, digits] = input.value.match(/^(-?[1-9]\d*)\.(\d{3})$/) ?? [];
    if (!mayGroup || !integerPart || (Math.abs(integerPart) > 999 && integerPart != grouped?.after)) return;
    [mayGroup, grouped] = [false, { before: input.value, after: integerPart + digits }];
    insertText(input, grouped.after, true);
  };
  const onBeforeInput = (event) => {
    const { target: input, data } = event;
    if (input.type != "number" || !data || isEditing) return;
    const isInteger = input.placeholder == "whole number";
    if (/^\d$/.test(data) && !mayGroup && input.value == grouped?.after) {
      event.preventDefault(); // a fourth digit, as in 1,2345: it was a decimal point after all
      insertText(input, grouped.before + data, true);
      grouped = null;
    } else if (/^-?\d+(,\d{3})+([.,]\d+)$/.test(data) || /^-?\d+(\.\d{3})+([.,]\d+)$/.test(data)) {
      event.preventDefault(); // pasted with several separators: the last is decimal if it is unique
      const last = data.match(/[.,](?=\d+$)/)[0];
      const isDecimal = data.indexOf(last) == data.lastIndexOf(last);
      insertText(input, data.replace(/[.,]/g, (separator) => (isDecimal && separator == last ? "." : "")));
    } else if (/[.,]/.test(data)) {
      event.preventDefault();
      mayGroup = isInteger || (isCommaGrouping && data.includes(","));
      if (!mayGroup) grouped = null;
      insertText(input, data.replace(",", "."));
      groupThousands(input);
    } else if (mayGroup) {
      event.preventDefault();
      insertText(input, data);
      groupThousands(input);
    }
  };
  const resetGrouping = ({ key, ctrlKey, metaKey }) => {
    const isTyping = key?.length == 1 || ["Shift", "Unidentified"].includes(key);
    if (!isTyping || ctrlKey || metaKey) [mayGroup, grouped] = [false, null];
  };
  addEventListener("beforeinput", onBeforeInput, true);
  for (const type of ["keydown", "pointerdown", "focusout"]) addEventListener(type, resetGrouping, true);
}
