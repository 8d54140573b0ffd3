// Each failure in the page's own words, by its code: Arabic, then English. The service's sentences are never shown.
import {fill, listed, pick} from "./language.js";

const malformed = ["في الملف صف تالف{row}. افتحه واحفظه بصيغة Excel.", "The file has a malformed row{row}. Open it and save it as a workbook."];
const pastALimit = ["الملف أكبر من الحد المسموح. قسّمه إلى ملفات أصغر.", "The file is over the size limit. Split it."];
const notText = ["إحدى الخلايا ليست نصًا{row}. اختر عمودًا آخر.", "A cell is not a text{row}. Choose another column."];

export const failures = {
  // On the way to the service
  offline: ["انقطع الاتصال بالخدمة، فلم يتأكد شيء. حاول مرة أخرى.", "The service cannot be reached, so nothing is confirmed. Try again."],
  timeout: ["لم تردّ الخدمة في الوقت، فلم يتأكد شيء. حاول مرة أخرى.", "The service did not answer in time, so nothing is confirmed. Try again."],
  gateway: ["الخدمة غير متاحة الآن (خطأ {status})، فلم يتأكد شيء. حاول بعد قليل.", "The service is not available (error {status}), so nothing is confirmed. Try again shortly."],
  not_farz: ["وصل رد من جهة غير الخدمة، فلم يتأكد شيء. أعد تحميل الصفحة.", "Something other than the service answered, so nothing is confirmed. Reload the page."],
  // The service and its store
  failed: ["حدث خطأ في الخدمة. أبلغ المسؤول عنها.", "The service failed. Tell whoever runs it."],
  busy: ["الخدمة مشغولة. حاول بعد لحظة.", "The service is busy. Try again in a moment."],
  too_slow: ["الاتصال بطيء جدًا، فلم يصل الطلب كاملًا.", "The connection is too slow for the request to arrive."],
  foreign: ["الخدمة لا تقبل هذا العنوان. أبلغ المسؤول عنها.", "The service does not accept this address. Tell whoever runs it."],
  invalid_request: ["إحدى القيم غير صالحة أو أطول من المسموح.", "One of the values is not valid, or is too long."],
  store_busy: ["قائمة المراجعة مقفلة الآن، فلم يُحفظ شيء. حاول بعد قليل.", "The queue is locked for now, so nothing was saved. Try again shortly."],
  store_full: ["قرص الخدمة ممتلئ، فلم يُحفظ شيء. أبلغ المسؤول عنها.", "The service's disk is full, so nothing was saved. Tell whoever runs it."],
  store_down: ["قائمة المراجعة متوقفة، فلم يتأكد شيء. أبلغ المسؤول عن الخدمة.", "The queue is down, so nothing is confirmed. Tell whoever runs the service."],
  cannot_write: ["تعذّر على الخدمة كتابة ملف. أبلغ المسؤول عنها.", "The service could not write a file. Tell whoever runs it."],
  reload_failed: ["تعذّر تحميل النموذج الجديد، وما زال السابق يعمل. السبب في سجل الخدمة.", "The new model could not be loaded, and the old one still serves. The service's log says why."],
  nothing_to_undo: ["لا يوجد نموذج سابق.", "There is no earlier model."],
  // People and the queue
  no_token: ["رمز الدخول غير صحيح أو أُلغي.", "That token is not right, or has been revoked."],
  token_letters: ["رمز الدخول يُكتب بحروف وأرقام لاتينية. غيّر لغة لوحة المفاتيح أو الصقه.", "A token has only Latin letters, digits and signs. Switch the keyboard's language, or paste it."],
  not_allowed: ["صلاحيتك لا تسمح بهذا.", "Your role does not allow this."],
  no_name: ["اكتب اسمك أولًا في شاشة المراجعة.", "Enter your name on the Review screen first."],
  no_such_question: ["حُذف هذا السؤال.", "That question has been erased."],
  no_such_class: ["هذا التخصص لم يعد في النموذج. اختر غيره.", "The model no longer has that specialty. Choose another."],
  held: ["لم يُحفظ: هذا السؤال مفتوح الآن عند مراجع آخر.", "Not saved: another person has this question open."],
  decided: ["لم يُحفظ: لهذا السؤال قرار سابق، تجده في القائمة.", "Not saved: this question has already been decided. The list shows how."],
  not_decided: ["سبق سحب هذا القرار.", "That decision has already been withdrawn."],
  ambiguous_id: ["هذا الرقم مستعمل لأكثر من مريض أو ملف، فلم يُحذف شيء. ابحث عنه في القائمة واحذف السؤال المقصود.", "Several patients or files use this id, so nothing was erased. Search the list for it, and erase the right question."],
  nothing_given: ["املأ الحقل أولًا.", "Fill in the field first."],
  // Files
  file_changed: ["تغيّر الملف أو نُقل بعد اختياره. اختره من جديد.", "The file has changed or moved since you chose it. Choose it again."],
  unknown_format: ["لا يمكن قراءة هذا النوع من الملفات. احفظه بصيغة Excel أو CSV.", "This kind of file cannot be read. Save it as a workbook or as CSV."],
  damaged_file: ["الملف تالف أو محمي بكلمة سر. افتحه واحفظه من جديد.", "The file is damaged or has a password. Open it and save it again."],
  empty_file: ["الملف فارغ.", "The file is empty."],
  no_rows: ["في الملف أسماء أعمدة وليس تحتها صفوف.", "The file has column names and no rows under them."],
  no_header: ["لم يُعثر على صف أسماء الأعمدة. أضف فوق الأسئلة صفًا فيه كلمة «السؤال» ثم اختر الملف من جديد. وإن كان موجودًا فاكتب رقمه.", "No row seems to name the columns. Add one with the word “question” above the questions, and choose the file again. If it has one, give its number."],
  ambiguous_header: ["أكثر من صف قد يكون صف أسماء الأعمدة. اكتب رقمه.", "Several rows could name the columns. Give the number of the right one."],
  second_header: ["في الملف جدول ثانٍ{row}. احفظ كل جدول في ملف.", "A second table starts in the file{row}. Save each in a file of its own."],
  several_sheets: ["في الملف أكثر من ورقة. اختر ورقة الأسئلة.", "The file has several sheets. Choose the one with the questions."],
  no_such_sheet: ["هذه الورقة غير موجودة. اختر غيرها.", "There is no such sheet. Choose another."],
  several_tables: ["في الملف أكثر من جدول. احفظ كل جدول في ملف.", "The file holds several tables. Save each in a file of its own."],
  wrong_encoding: ["لم يُعرف ترميز الملف. اختره من القائمة.", "The file's encoding was not recognised. Choose it from the list."],
  no_text_column: ["اختر عمود السؤال.", "Choose the column of the questions."],
  ambiguous_text_column: ["أكثر من عمود قد يكون السؤال: {choices}. اختر واحدًا أو أكثر.", "Several columns could hold the question: {choices}. Choose one or more."],
  no_column: ["أحد الأعمدة المختارة غير موجود. اختر الأعمدة من جديد.", "One of the chosen columns is not there. Choose the columns again."],
  ambiguous_column: ["هذه الأعمدة متشابهة: {choices}. اختر المقصود، أو غيّر اسم أحدها.", "These columns are alike: {choices}. Choose the right one, or rename one."],
  unknown_context: ["النموذج لا يقرأ هذه المعلومة.", "The model does not read that detail."],
  text_too_long: ["نص أطول من الحد المسموح{row}. اختصره.", "A text is over the length limit{row}. Shorten it."],
  unusable_data: ["تعذّر استعمال هذا الملف. احفظه بصيغة CSV وحاول مرة أخرى.", "This file cannot be used. Save it as CSV and try again."],
  stray_quote: malformed,
  too_many_cells: ["في أحد الصفوف خلايا أكثر من الأعمدة{row}، والسبب غالبًا فاصلة داخل النص. احفظ الملف بصيغة Excel.", "A row has more cells than there are columns{row}, probably because of a comma in its text. Save the file as a workbook."],
  text_is_id: ["لا يصلح عمود السؤال رقمًا له. اختر عمودًا آخر.", "The question's column cannot also be its id. Choose another."],
  not_json: malformed,
  not_a_text: notText,
  too_large: pastALimit,
  too_many_rows: pastALimit,
  too_many_columns: pastALimit,
  too_many_cells_in_sheet: ["الورقة أكبر من الحد المسموح، وقد يكون السبب خلية بعيدة. انسخ الأسئلة إلى ملف جديد.", "The sheet is over the size limit, perhaps because of one far cell. Copy the questions to a new file."],
};

export function describe({code = "failed", details = {}}) {
  const known = [code, code.replace(/_[a-z]+_column$/, "_column"), "failed"].find(one => Object.hasOwn(failures, one));
  const sentence = pick(failures[known]).replace("{row}", details.row ? pick([" (الصف {row})", " (row {row})"]) : "");
  return fill(sentence, {...details, choices: listed(details.choices ?? [])});
}
