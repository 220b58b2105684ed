import Library from "exceljs";

const ExcelJS = Library;

export const { Workbook, ValueType } = ExcelJS;
export { ExcelJS as default, ExcelJS as "module.exports" };
