import Library from "pptxgenjs";

const PptxGenJS = Library;

export { PptxGenJS as default, PptxGenJS as "module.exports" };
