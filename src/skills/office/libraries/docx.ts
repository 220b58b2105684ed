import * as docx from "docx";

export * from "docx";
export default docx;
